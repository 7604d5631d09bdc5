#include "cuda/totals.h"

#include "cuda/kernels.h"

namespace leafwise::cuda {

uint64_t* Totals::Start(size_t count) {
  if (count > std::min(on_device_.size(), on_host_.size())) {
    const size_t size = std::max<size_t>(2 * count, 4096);
    on_host_.Reserve(size);
    on_device_.Reserve(size);
    on_device_.Zero(size);
  }
  count_ = count;
  return on_device_.data();
}

std::span<const uint64_t> Totals::Collect() {
  LaunchForEach(device(), static_cast<int64_t>(count_),
                MoveTotals{on_device_.data(), on_host_.data()});
  device().Wait();
  return {on_host_.data(), count_};
}

}  // namespace leafwise::cuda
