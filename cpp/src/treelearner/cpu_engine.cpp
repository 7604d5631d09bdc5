#include "treelearner/cpu_engine.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "treelearner/feature_histogram.h"
#include "treelearner/feature_sieve.h"
#include "utils/parallel.h"

namespace leafwise {
namespace {

// Costs are in histogram updates, each a little under half a nanosecond.
constexpr double kCostPerEntry = 3;
constexpr double kCostPerCellScanned = 5;
constexpr double kCostPerFeatureScanned = 150;
constexpr double kCostPerCellOfPart = 4;  // To clear it, and to add it to the other parts'.
constexpr double kMinTaskCost = 20e3;
// Shorter tasks even out the threads' loads, and let an interrupt through.
constexpr double kLongTaskCost = 2e6;
constexpr double kLongestTaskCost = 500e6;
constexpr int kTasksPerThread = 4;
// A leaf that gives each thread this much does not need company in its batch.
constexpr double kBatchCostPerThread = 400e3;

// Doubles must be added in an order that the data alone fixes, so their work is cut up as if for
// this many threads, however many there are.
constexpr int kFloatingPointThreads = 4;

bool IsSearched(const LeafSearch* leaf) { return leaf && !leaf->candidates.empty(); }

}  // namespace

CpuEngine::CpuEngine(const Dataset& data, const SplitRules& rules,
                     std::shared_ptr<const RowStore> store)
    : data_(data),
      rules_(rules),
      store_(std::move(store)),
      fixed_point_(rules.config().histogram_precision == "fixed"),
      partition_(data),
      gradients_(&partition_) {}

GradientSum CpuEngine::StartTree(const Context& context, Gradients gradients,
                                 std::span<const uint8_t> bag) {
  while (std::ssize(workers_) < context.num_threads()) {
    workers_.push_back({HistogramBuilder(*store_, partition_, gradients_)});
  }
  partition_.Reset(context, ShardRowsFor(data_.num_rows(), PlannedThreads(context)), bag);
  const GradientSum sum = gradients_.Reset(context, gradients, rules_.config());
  const size_t cell_bytes = CellBytes(gradients_.quantization().sum_layout.type);
  pool_.Reset(store_->num_cells() * cell_bytes, rules_.config().histogram_pool_size);
  return sum;
}

bool CpuEngine::HasRoomInBatch(const Context& context, int num_leaves, int64_t num_rows) const {
  // Under doubles, a batch could change what is evicted, and so the rounding.
  if (context.num_threads() == 1 || !fixed_point_ || !PoolHolds(num_leaves)) return false;
  const double cost = static_cast<double>(num_rows) * store_->updates_per_row() / 2 +
                      static_cast<double>(num_leaves * store_->num_cells()) * kCostPerCellScanned;
  // The more threads there are, the more a barrier costs.
  const int threads = context.num_threads();
  return num_leaves <= kTasksPerThread * threads &&
         cost < kBatchCostPerThread * threads * std::min(threads - 1, kTasksPerThread);
}

void CpuEngine::Expand(const Context& context, std::span<Expansion> batch) {
  std::vector<DataPartition::NodeSplit> splits;
  std::vector<Job> jobs;
  for (Expansion& expansion : batch) {
    auto& [left, right] = expansion.children;
    splits.push_back(
        {expansion.node, left.node, expansion.split, left.sum.count + right.sum.count});
    LeafSearch* smaller = left.sum.count < right.sum.count ? &left : &right;
    LeafSearch* larger = smaller == &left ? &right : &left;
    if (IsSearched(larger)) {
      if (std::byte* parent = pool_.HandOver(expansion.node, larger->node)) {
        jobs.push_back({smaller, nullptr, larger, parent});
        continue;
      }
      jobs.push_back({larger, nullptr});
    }
    pool_.Release(expansion.node);
    if (IsSearched(smaller)) jobs.push_back({smaller, nullptr});
  }
  // Only now, so that none of the batch's parents is evicted.
  for (Job& job : jobs) job.histogram = pool_.Acquire(job.leaf->node);
  partition_.Split(context, splits);
  Run(context, jobs);
}

void CpuEngine::Search(const Context& context, LeafSearch* leaf) {
  const std::byte* histogram = pool_.Find(leaf->node);
  if (!histogram) {
    const Job job = {leaf, pool_.Acquire(leaf->node)};
    return Run(context, {&job, 1});
  }
  Scan(leaf, histogram, 0, leaf->features.size(), &workers_[0].scratch);
}

void CpuEngine::Scan(LeafSearch* leaf, const std::byte* histogram, size_t begin, size_t end,
                     ScanScratch* scratch) const {
  VisitCellType(gradients_.quantization().sum_layout.type, [&]<typename Cell>(Cell) {
    FeatureSieve<Cell> sieve(rules_, gradients_.quantization(), leaf, scratch);
    for (size_t position = begin; position < end; ++position) {
      const FeatureLayout& layout = store_->layout(leaf->features[position]);
      sieve.Add(position, layout, reinterpret_cast<const Cell*>(histogram) + layout.first_cell);
    }
    sieve.Finish();
  });
}

Buffer<std::byte> CpuEngine::SearchAside(const Context& context, LeafSearch* leaf) {
  Buffer<std::byte> histogram;
  histogram.assign((store_->num_cells() + kScanSlack) * sizeof(DoubleCell), {});
  const Job job = {leaf, histogram.data()};
  if (!leaf->features.empty()) Run(context, {&job, 1});
  return histogram;
}

GradientSum CpuEngine::BinSum(const std::byte* histogram, int feature, int bin) const {
  const Quantization& quantization = gradients_.quantization();
  return VisitCellType(quantization.sum_layout.type, [&]<typename Cell>(Cell) {
    const Cell* cells =
        reinterpret_cast<const Cell*>(histogram) + store_->layout(feature).first_cell;
    Cell sum = cells[bin];
    if (bin > 0) sum -= cells[bin - 1];
    return quantization.Decode(sum);
  });
}

bool CpuEngine::HasEnoughUncommonRows(const LeafSearch& leaf, int feature) {
  const GradientSum rest =
      leaf.sum - BinSum(HistogramOf(leaf.node), feature, data_.mapper(feature).common_bin);
  // Only doubles can hold negative hessians, under which a part may outweigh the whole.
  if (gradients_.quantization().sum_layout.type != CellType::kDouble) return rules_.CanBeLeaf(rest);
  return rest.count >= rules_.min_count();
}

GradientSum CpuEngine::SumLeft(const Context& context, int node, int spare_nodes,
                               const BinSplit& split) {
  const DataPartition::NodeSplit trial = {node, spare_nodes, &split, partition_.NumRows(node)};
  partition_.Split(context, {&trial, 1});
  const GradientSum sum = gradients_.Quantize(context, spare_nodes);
  partition_.Undo(trial);
  return sum;
}

// A slice that is counted whole is finished by the same task, while its cells are in the cache.
void CpuEngine::Run(const Context& context, std::span<const Job> jobs) {
  const Schedule schedule = ShareOut(SliceByPanel(jobs), PlannedThreads(context));
  if (parts_.size() < schedule.part_bytes) parts_.assign(schedule.part_bytes, {});
  const auto finish = [&](const Slice& slice, std::byte* parts, Worker* worker) {
    VisitCellType(gradients_.quantization().sum_layout.type,
                  [&]<typename Cell>(Cell) { Finish<Cell>(slice, parts, worker); });
  };

  ParallelFor(context, std::ssize(schedule.to_count), [&](int64_t task, int thread) {
    const auto& [slice, part] = schedule.to_count[task];
    Worker& worker = workers_[thread];
    const bool is_whole = slice.first_byte < 0;
    if (is_whole && worker.cells.size() < slice.part_bytes)
      worker.cells.assign(slice.part_bytes, {});
    std::byte* cells =
        is_whole ? worker.cells.data() : &parts_[slice.first_byte + part * slice.part_bytes];
    const LeafSearch& leaf = *slice.job->leaf;
    const int64_t count = leaf.sum.count;
    worker.builder.Build(
        {leaf.node, count * part / slice.num_parts, count * (part + 1) / slice.num_parts},
        leaf.features.subspan(slice.begin, slice.end - slice.begin), cells);
    if (is_whole) finish(slice, cells, &worker);
  });
  ParallelFor(context, std::ssize(schedule.to_finish), [&](int64_t task, int thread) {
    const Slice& slice = schedule.to_finish[task];
    finish(slice, &parts_[slice.first_byte], &workers_[thread]);
  });
}

// A slice that is more than a task's share of the work is counted by rows and finished by features.
CpuEngine::Schedule CpuEngine::ShareOut(std::vector<Slice> slices, int threads) const {
  double cost_per_thread = 0;
  for (const Slice& slice : slices)
    cost_per_thread += (CountingCost(slice) + ScanningCost(slice)) / threads;
  const double most_tasks = threads == 1 ? 1 : kTasksPerThread;
  // One slice divides evenly. Several do not, and one task too many would keep many threads
  // waiting.
  const double fewest_tasks = slices.size() > 1 && threads > 2 ? 2 : 1;
  const double tasks =
      std::clamp(std::floor(cost_per_thread / kLongTaskCost), fewest_tasks, most_tasks);
  const double task_cost = std::clamp(cost_per_thread / tasks, kMinTaskCost, kLongestTaskCost);

  Schedule schedule;
  for (Slice& slice : slices) {
    const double counting = CountingCost(slice), scanning = ScanningCost(slice);
    if (const double shares = std::round((counting + scanning) / task_cost); shares > 1) {
      const double most_parts = counting / (kCostPerCellOfPart * PanelOf(slice).num_codes);
      slice.num_parts = static_cast<int>(std::max(1.0, std::min(shares, most_parts)));
      slice.first_byte = static_cast<int64_t>(schedule.part_bytes);
      schedule.part_bytes += slice.num_parts * slice.part_bytes;

      const auto size = static_cast<int64_t>(slice.end - slice.begin);
      const double finishing =
          scanning + kCostPerCellOfPart / 2 * slice.num_parts * PanelOf(slice).num_codes;
      const auto pieces =
          static_cast<int64_t>(std::clamp<double>(2 * finishing / kMinTaskCost, 1, threads));
      for (Slice piece = slice; piece.begin < slice.end; piece.begin = piece.end) {
        piece.end = std::min<size_t>(piece.begin + CeilDiv(size, pieces), slice.end);
        schedule.to_finish.push_back(piece);
      }
    }
    for (int part = 0; part < slice.num_parts; ++part) schedule.to_count.emplace_back(slice, part);
  }
  return schedule;
}

int CpuEngine::PlannedThreads(const Context& context) const {
  return fixed_point_ ? context.num_threads() : kFloatingPointThreads;
}

std::vector<CpuEngine::Slice> CpuEngine::SliceByPanel(std::span<const Job> jobs) const {
  const int64_t cell_bytes = CellBytes(gradients_.quantization().sum_layout.type);
  std::vector<Slice> slices;
  for (const Job& job : jobs) {
    const std::span<const int> features = job.leaf->features;
    for (size_t begin = 0; begin < features.size(); begin = slices.back().end) {
      const int panel = store_->layout(features[begin]).panel;
      const auto end =
          std::partition_point(features.begin() + begin, features.end(),
                               [&](int feature) { return store_->layout(feature).panel == panel; });
      // Whole cache lines, so that no two threads write to one.
      const size_t bytes = CeilDiv(store_->panels()[panel].num_codes * cell_bytes, 64) * 64;
      slices.push_back({&job, begin, static_cast<size_t>(end - features.begin()), bytes});
    }
  }
  return slices;
}

const Panel& CpuEngine::PanelOf(const Slice& slice) const {
  return store_->panels()[store_->layout(slice.job->leaf->features[slice.begin]).panel];
}

double CpuEngine::CountingCost(const Slice& slice) const {
  const Panel& panel = PanelOf(slice);
  const size_t columns = std::min(panel.first_code_of_column.size(), slice.end - slice.begin);
  const double entries =
      static_cast<double>(panel.entries.size()) / static_cast<double>(data_.num_rows());
  constexpr double kCostPerRow = 4;
  return static_cast<double>(slice.job->leaf->sum.count) *
         (kCostPerRow + static_cast<double>(columns) + kCostPerEntry * entries);
}

double CpuEngine::ScanningCost(const Slice& slice) const {
  const Panel& panel = PanelOf(slice);
  const double cells_per_feature = static_cast<double>(panel.num_codes) / panel.num_features;
  return static_cast<double>(slice.end - slice.begin) *
         (kCostPerFeatureScanned + kCostPerCellScanned * cells_per_feature);
}

template <typename Cell>
void CpuEngine::Finish(const Slice& slice, std::byte* parts, Worker* worker) const {
  const Job& job = *slice.job;
  const Quantization& quantization = gradients_.quantization();
  const Cell total = quantization.Encode<Cell>(job.leaf->sum);
  FeatureSieve<Cell> sieve(rules_, quantization, job.leaf, &worker->scratch);
  std::optional<FeatureSieve<Cell>> sibling_sieve;
  if (job.sibling) sibling_sieve.emplace(rules_, quantization, job.sibling, &worker->scratch);

  for (size_t position = slice.begin; position < slice.end; ++position) {
    // A sparse panel's features are many, and in no order.
    constexpr size_t kAhead = 12;
    if (position + kAhead < slice.end) {
      const FeatureLayout& soon = store_->layout(job.leaf->features[position + kAhead]);
      __builtin_prefetch(&soon.first_code);
      __builtin_prefetch(&soon.first_cell);
    }
    const int feature = job.leaf->features[position];
    const FeatureLayout& layout = store_->layout(feature);
    Cell* cells = reinterpret_cast<Cell*>(job.histogram) + layout.first_cell;
    Cell* bins = reinterpret_cast<Cell*>(parts) + layout.first_code;
    int part = 1;
    if (layout.num_codes != layout.num_bins) {
      bins = std::fill_n(cells, layout.num_bins, Cell{}) - layout.num_bins;
      part = 0;
    }
    for (; part < slice.num_parts; ++part) {
      AddCodes(layout, reinterpret_cast<const Cell*>(parts + part * slice.part_bytes), bins);
    }
    Cell* sibling_cells =
        job.sibling ? reinterpret_cast<Cell*>(job.sibling_histogram) + layout.first_cell : nullptr;
    FinishHistogram(layout, total, bins, cells, sibling_cells);
    sieve.Add(position, layout, cells);
    if (sibling_sieve) sibling_sieve->Add(position, layout, sibling_cells);
  }
  sieve.Finish();
  if (sibling_sieve) sibling_sieve->Finish();
}

}  // namespace leafwise
