#include "treelearner/cuda/histogram_batch.h"

#include <algorithm>

#include "cuda/kernels.h"

namespace leafwise::cuda {
namespace {

// A block pays for a whole group's cells to be cleared and merged, so a chunk must have some rows.
constexpr int kLeastChunkRows = 1024, kMostChunkRows = 65536;

}  // namespace

HistogramBatch::HistogramBatch(const DevicePointer& device, const Bins& bins,
                               const DeviceGradients& gradients)
    : gradients_(gradients),
      num_rows_(bins.num_rows()),
      num_groups_(static_cast<int>(CeilDiv(bins.num_columns(), kGroupColumns))),
      codes_by_row_(device, num_rows_ * num_groups_ * TransposeCodes::kRowWords) {
  Launch(*device, CeilDiv(num_rows_, TransposeCodes::kTileRows) * num_groups_,
         TransposeCodes{bins.codes(), bins.column_stride(), num_rows_, bins.num_columns(),
                        num_groups_, codes_by_row_.data()});
}

int HistogramBatch::BlocksPerChunk() const {
  return std::max(num_groups_, 1) * NumWords(gradients_.quantization().row_layout);
}

// The length at which the blocks just fill the GPU, as few times over as may be.
int HistogramBatch::ChunkRows() const {
  int64_t num_rows = 0;
  for (const HistogramChunk& leaf : leaves_) num_rows += leaf.num_rows;
  const int64_t resident =
      BuildHistograms::kLeastResidentBlocks * codes_by_row_.device().num_multiprocessors();
  const int64_t waves = CeilDiv(CeilDiv(num_rows, kMostChunkRows) * BlocksPerChunk(), resident);
  const int64_t num_chunks = std::max<int64_t>(waves * resident / BlocksPerChunk(), 1);
  return static_cast<int>(std::max<int64_t>(CeilDiv(num_rows, num_chunks), kLeastChunkRows));
}

// The leaves' remainders come last, the longest first, to fill the gaps that whole chunks leave.
void HistogramBatch::Pack(Parcel* parcel) {
  const int chunk_rows = ChunkRows();
  chunks_.clear();
  shared_.clear();
  for (HistogramChunk& rest : leaves_) {
    rest.is_alone = rest.num_rows <= chunk_rows && !rest.target.widens;
    if (!rest.is_alone) shared_.push_back(rest.target);
    for (; rest.num_rows > chunk_rows; rest.num_rows -= chunk_rows, rest.rows += chunk_rows)
      chunks_.push_back({rest.rows, chunk_rows, false, rest.target});
  }
  std::ranges::sort(leaves_, std::greater(), &HistogramChunk::num_rows);
  chunks_.insert(chunks_.end(), leaves_.begin(), leaves_.end());
  Clear();
  chunks_ticket_ = parcel->Add(chunks_);
  shared_ticket_ = parcel->Add(shared_);
}

void HistogramBatch::Run(const Parcel& parcel) {
  Device& device = codes_by_row_.device();
  const Quantization& quantization = gradients_.quantization();
  const HistogramLayout layout = {quantization.row_layout, quantization.sum_layout, num_groups_};
  const SharedHistograms shared = {parcel[shared_ticket_], layout};
  const int64_t shared_words = std::ssize(shared_) * layout.words_each();
  LaunchForEach(device, shared_words, ClearHistograms{shared});
  Launch(device, std::ssize(chunks_) * num_groups_ * NumWords(layout.rows),
         BuildHistograms{parcel[chunks_ticket_], codes_by_row_.data(), gradients_.cells(),
                         num_rows_, layout, quantization.spill_rows});
  if (std::ranges::any_of(shared_, &HistogramTarget::parent))
    LaunchForEach(device, shared_words, SubtractHistograms{shared});
}

}  // namespace leafwise::cuda
