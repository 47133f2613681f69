// The loops of tiled attention: blocks of keys outside, panels of queries inside.
#include "cpu/attention/tiled.hpp"

#include <utility>

#include "common/gemm/gemm.hpp"
#include "common/isa.hpp"
#include "cpu/attention/products.hpp"
#include "cpu/attention/weigh.hpp"

namespace tenon::cpu::attention {
namespace {

/// With 48 queries, a block's scores take 24 KB, and stay in the L1 cache between their uses.
constexpr int64_t most_block_keys = 128;
/// These share each copy of a block.
constexpr int64_t most_task_queries = 576;

/// Hands out parts of the scratch memory, each aligned to a cache line.
class Shelves {
 public:
  int64_t take(int64_t floats) { return std::exchange(used_, used_ + sdk::round_up(floats, 16)); }
  int64_t used() const { return used_; }

 private:
  int64_t used_ = 0;
};

}  // namespace

/// Offsets in a worker's scratch memory.
struct Tiled::Places {
  Places(const Problem& problem, int64_t task_queries, int64_t block_keys) {
    const int64_t width = panel_queries();
    const int64_t queries = sdk::round_up(task_queries, width);
    Shelves shelves;
    scores = shelves.take(gemm::padded_columns(block_keys) * width);
    bias = shelves.take(block_keys * width);
    bias_rows = shelves.take(block_keys * width);
    keys = shelves.take(block_keys * gemm::padded_columns(problem.size));
    values = shelves.take(block_keys * gemm::padded_columns(problem.value_size));
    panels = shelves.take(queries * problem.size);
    sums = shelves.take(queries * gemm::padded_columns(problem.value_size));
    peaks = shelves.take(queries);
    totals = shelves.take(queries);
    shrinks = shelves.take(width);
    end = shelves.used();
  }

  int64_t scores, bias, bias_rows, keys, values, panels, sums, peaks, totals, shrinks, end;
};

class Tiled::Worker {
 public:
  Worker(const Tiled& plan, const Head& head, const Head& next_head, gemm::Range queries,
         float* scratch)
      : plan_(plan),
        problem_(plan.problem_),
        head_(head),
        next_head_(next_head),
        queries_(queries),
        places_(problem_, plan.grid_.rows.longest(), plan.block_keys_),
        scratch_(scratch) {}

  void run() {
    for_each_panel([&](const Panel& panel) { start(panel); });
    const gemm::Range seen = problem_.keys_seen_by(queries_);
    for (int64_t key = seen.begin; key < seen.end; key += plan_.block_keys_) {
      block_ = {key, std::min(key + plan_.block_keys_, seen.end)};
      is_block_copied_ = false;
      is_last_block_ = block_.end == seen.end;
      for_each_panel([&](const Panel& panel) { attend(panel); });
    }
    for_each_panel([&](const Panel& panel) { finish(panel); });
  }

 private:
  struct Panel {
    gemm::Range queries;
    int64_t width;
    float* transposed;  ///< [size, width]
    RunningSoftmax softmax;
  };

  template <class Visit>
  void for_each_panel(const Visit& visit) const {
    const int64_t full = panel_queries();
    for (int64_t at = 0; at < queries_.size(); at += full) {
      const int64_t count = std::min(full, queries_.size() - at);
      visit({{queries_.begin + at, queries_.begin + at + count},
             gemm::padded_columns(count),
             scratch_ + places_.panels + at * problem_.size,
             {scratch_ + places_.peaks + at, scratch_ + places_.totals + at,
              scratch_ + places_.shrinks,
              scratch_ + places_.sums + at * gemm::padded_columns(problem_.value_size),
              problem_.value_size}});
    }
  }

  void start(const Panel& panel) const {
    const gemm::StridedMatrix rows = head_.queries.from(panel.queries.begin, 0);
    gemm::pack_panel({rows.data, rows.column_stride, rows.row_stride}, problem_.size,
                     panel.queries.size(), panel.transposed);
    scale(panel.transposed, problem_.size * panel.width, problem_.scale);
    std::fill_n(panel.softmax.peaks, panel.width, hidden);
    std::fill_n(panel.softmax.totals, panel.width, 0.0F);
    std::fill_n(panel.softmax.sums, gemm::padded_columns(problem_.value_size) * panel.width, 0.0F);
  }

  void finish(const Panel& panel) const {
    normalise(panel.softmax, panel.width);
    gemm::store_transposed(
        panel.softmax.sums, panel.width, panel.queries.size(), problem_.value_size, {},
        head_.result + panel.queries.begin * head_.result_stride, head_.result_stride);
  }

  void attend(const Panel& panel) {
    const gemm::Range seen = problem_.keys_seen_by(panel.queries);
    const gemm::Range keys{std::max(seen.begin, block_.begin), std::min(seen.end, block_.end)};
    if (keys.size() <= 0) return;
    const int64_t age = problem_.own_key(panel.queries.begin) - keys.begin;
    ScoreBlock scores{.softcap = problem_.softcap,
                      .keys = keys.size(),
                      .width = panel.width,
                      .scores = scratch_ + places_.scores,
                      .least_lead = problem_.is_causal ? -age : -keys.size(),
                      .most_lead = problem_.window > 0 ? problem_.most_age() - age : panel.width};
    if (head_.mask.is_present() && !find_bias(panel, keys, scores)) return;
    copy_block();
    const int64_t skipped = keys.begin - block_.begin;
    score_keys(scratch_ + places_.keys + skipped * gemm::padded_columns(problem_.size),
               panel.transposed, problem_.size, scores,
               upcoming(panel, &Head::keys, problem_.size));
    weigh_block(scores, panel.softmax);
    const int64_t lanes = common::vector_lanes();
    add_values(scratch_ + places_.values + skipped * lanes, block_.size() * lanes, scores,
               panel.softmax, upcoming(panel, &Head::values, problem_.value_size));
  }

  /// A panel's share of the next block of an operand, which may be the next task's first.
  UpcomingRows upcoming(const Panel& panel, gemm::StridedMatrix Head::* operand,
                        int64_t length) const {
    const gemm::StridedMatrix& matrix = (is_last_block_ ? next_head_ : head_).*operand;
    if (matrix.column_stride != 1) return {};
    const int64_t first = is_last_block_ ? 0 : block_.end;
    const int64_t count = std::min(plan_.block_keys_, problem_.keys - first);
    const auto share = [&](int64_t query) {
      return count * (query - queries_.begin) / queries_.size();
    };
    const int64_t begin = share(panel.queries.begin);
    return {matrix.from(first + begin, 0).data, matrix.row_stride, share(panel.queries.end) - begin,
            length};
  }

  /// The rows of a head lie far apart, in few sets of the cache, where no prefetcher follows them.
  void copy_block() {
    if (std::exchange(is_block_copied_, true)) return;
    gemm::pack_panel(head_.keys.from(block_.begin, 0), block_.size(), problem_.size,
                     scratch_ + places_.keys);
    gemm::pack_panels(head_.values.from(block_.begin, 0), block_.size(), problem_.value_size,
                      common::vector_lanes(), scratch_ + places_.values);
  }

  /// Gives the scores what the mask adds to them. Returns whether any can have a weight.
  bool find_bias(const Panel& panel, gemm::Range keys, ScoreBlock& scores) const {
    const Mask& mask = head_.mask;
    const int64_t row_count = mask.query_stride == 0 ? 1 : panel.queries.size();
    float* room = scratch_ + places_.bias_rows;
    const float* first = mask.row(panel.queries.begin, keys, room);
    const bool is_copied = first == room;
    for (int64_t i = 1; i < row_count && is_copied; ++i) {
      mask.row(panel.queries.begin + i, keys, room + i * keys.size());
    }
    const int64_t stride = is_copied ? keys.size() : mask.query_stride;
    const Effect effect = effect_of(first, row_count, keys.size(), stride);
    if (effect == Effect::none) return true;
    const float* peaks = panel.softmax.peaks;
    const auto is_real = [](float peak) { return peak > least_real_score; };
    if (effect == Effect::swamps && std::all_of(peaks, peaks + panel.queries.size(), is_real)) {
      return false;
    }
    scores.bias_is_by_key = row_count == 1;
    scores.bias = scores.bias_is_by_key ? first : scratch_ + places_.bias;
    if (!scores.bias_is_by_key) {
      gemm::pack_panel({first, 1, stride}, keys.size(), row_count, scratch_ + places_.bias);
    }
    return true;
  }

  const Tiled& plan_;
  const Problem& problem_;
  Head head_;
  Head next_head_;  ///< that of the next task
  gemm::Range queries_;
  Places places_;
  float* scratch_;
  gemm::Range block_;
  bool is_block_copied_ = false;
  bool is_last_block_ = false;
};

Tiled::Tiled(const Problem& problem, int64_t threads) : problem_(problem) {
  grid_ = {problem.batch * problem.heads, {problem.queries, panel_queries()}, {1}};
  const int64_t query_floats = std::max<int64_t>(problem.size + problem.value_size, 1);
  grid_.rows.limit(std::min(most_task_queries, gemm::cached_floats() / query_floats));
  const auto floats = static_cast<double>(problem.keys * query_floats);
  grid_.share_among(threads, {floats * gemm::multiply_add_time(), 0, floats * gemm::fetch_time});

  gemm::Cut blocks{std::max<int64_t>(problem.keys, 1), gemm::tall_tile_rows};
  blocks.limit(most_block_keys);
  block_keys_ = blocks.longest();
}

int64_t Tiled::scratch_floats() const {
  return Places(problem_, grid_.rows.longest(), block_keys_).end;
}

void Tiled::run(const gemm::Task& task, const Tensors& tensors, float* scratch) const {
  const auto head = [&](int64_t item) {
    return tensors.head(item / problem_.heads, item % problem_.heads);
  };
  const bool ends_head = task.rows.end == problem_.queries && task.item + 1 < grid_.batch;
  Worker(*this, head(task.item), head(task.item + (ends_head ? 1 : 0)), task.rows, scratch).run();
}

}  // namespace tenon::cpu::attention
