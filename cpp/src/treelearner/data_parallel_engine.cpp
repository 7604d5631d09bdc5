#include "treelearner/data_parallel_engine.h"

#include <algorithm>

#include "leafwise/error.h"
#include "network/collectives.h"
#include "utils/parallel.h"

namespace leafwise {
namespace {

// Some 16 MB of wide cells, beside which a round trip costs nothing.
constexpr int64_t kMostCellsInBatch = 1 << 20;
constexpr int64_t kFeaturesPerTask = 64;

}  // namespace

DataParallelEngine::DataParallelEngine(const Context& context, const Dataset& data,
                                       const SplitRules& rules,
                                       std::shared_ptr<const RowStore> row_store)
    : CpuEngine(data, rules, std::move(row_store)),
      has_implied_bins_(std::ranges::any_of(features(), [&](int feature) {
        return store().layout(feature).implied_bin != FeatureLayout::kNone;
      })) {
  if (const int64_t num_rows = AllReduced(context, data.num_rows()); num_rows > kMaxRows) {
    Refuse("The workers hold ", num_rows, " rows, but a model can be trained on ", kMaxRows,
           " at most");
  }
}

// Every worker must give the same answer, whatever its rows and its threads.
bool DataParallelEngine::HasRoomInBatch(const Context&, int num_leaves, int64_t) const {
  return PoolHolds(num_leaves) && num_leaves * store().num_cells() <= kMostCellsInBatch;
}

GradientSum DataParallelEngine::SumLeft(const Context& context, int node, int spare_nodes,
                                        const BinSplit& split) {
  return AllReduced(context, CpuEngine::SumLeft(context, node, spare_nodes, split));
}

void DataParallelEngine::Run(const Context& context, std::span<const Job> jobs) {
  CountOwnRows(context, jobs);
  VisitCellType(gradients().quantization().sum_layout.type, [&]<typename Cell>(Cell) {
    AddUp<Cell>(context, jobs);
    SubtractAndScan<Cell>(context, jobs);
  });
}

void DataParallelEngine::CountOwnRows(const Context& context, std::span<const Job> jobs) {
  std::vector<LeafSearch> shares(jobs.size());
  std::vector<Job> own_jobs;
  for (size_t i = 0; i < jobs.size(); ++i) {
    LeafSearch& share = shares[i];
    share.node = jobs[i].leaf->node;
    share.features = jobs[i].leaf->features;
    share.sum.count = partition().NumRows(share.node);
    // The sums cost a pass over the rows, and only a bin that is never counted needs them.
    if (has_implied_bins_) share.sum = gradients().Quantize(context, share.node);
    own_jobs.push_back({&share, jobs[i].histogram});
  }
  CpuEngine::Run(context, own_jobs);
}

template <typename Cell>
void DataParallelEngine::AddUp(const Context& context, std::span<const Job> jobs) {
  std::vector<std::span<Cell>> pieces;
  size_t num_cells = 0;
  for (const Job& job : jobs) {
    std::vector<int> by_index(job.leaf->features.begin(), job.leaf->features.end());
    std::ranges::sort(by_index);
    for (const int feature : by_index) {
      const FeatureLayout& layout = store().layout(feature);
      pieces.emplace_back(reinterpret_cast<Cell*>(job.histogram) + layout.first_cell,
                          layout.num_bins);
      num_cells += layout.num_bins;
    }
  }
  Cell* const cells = reinterpret_cast<Cell*>(WithRoom(message_, num_cells * sizeof(Cell)));
  for (Cell* next = cells; const std::span<Cell> piece : pieces) {
    next = std::ranges::copy(piece, next).out;
  }
  AllReduce(context, std::span(cells, num_cells), [](Cell sum, Cell other) {
    sum += other;
    return sum;
  });
  for (const Cell* next = cells; const std::span<Cell> piece : pieces) {
    next = std::ranges::copy_n(next, std::ssize(piece), piece.begin()).in;
  }
}

template <typename Cell>
void DataParallelEngine::SubtractAndScan(const Context& context, std::span<const Job> jobs) {
  std::vector<std::pair<const Job*, size_t>> tasks;  // Each has the features from a position on.
  for (const Job& job : jobs) {
    for (size_t first = 0; first < job.leaf->features.size(); first += kFeaturesPerTask) {
      tasks.emplace_back(&job, first);
    }
  }
  scratch_.resize(context.num_threads());
  ParallelFor(context, std::ssize(tasks), [&](int64_t task, int thread) {
    const auto [job, first] = tasks[task];
    const size_t end = std::min<size_t>(first + kFeaturesPerTask, job->leaf->features.size());
    Scan(job->leaf, job->histogram, first, end, &scratch_[thread]);
    if (!job->sibling) return;
    for (const int feature : job->leaf->features.subspan(first, end - first)) {
      const FeatureLayout& layout = store().layout(feature);
      const Cell* cells = reinterpret_cast<const Cell*>(job->histogram) + layout.first_cell;
      Cell* parent = reinterpret_cast<Cell*>(job->sibling_histogram) + layout.first_cell;
      for (int bin = 0; bin < layout.num_bins; ++bin) parent[bin] -= cells[bin];
    }
    Scan(job->sibling, job->sibling_histogram, first, end, &scratch_[thread]);
  });
}

}  // namespace leafwise
