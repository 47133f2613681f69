// The loops of tiled attention: blocks of keys outside, panels of queries inside.
#include "cpu/attention/tiled.hpp"

#include <utility>

#include "common/gemm/gemm.hpp"
#include "cpu/attention/weigh.hpp"

namespace tenon::cpu::attention {
namespace {

/// With 64 queries, a block's scores take 24 KB, and stay in the L1 cache between their uses.
constexpr int64_t most_block_keys = 96;
/// These share each copy of a block.
constexpr int64_t most_task_queries = 256;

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
    const int64_t width = gemm::panel_width();
    const int64_t queries = sdk::round_up(task_queries, width);
    Shelves shelves;
    scores = shelves.take(block_keys * width);
    bias = shelves.take(block_keys * width);
    bias_rows = shelves.take(block_keys * width);
    keys = shelves.take(block_keys * gemm::padded_columns(problem.size));
    values = shelves.take(block_keys * gemm::padded_columns(problem.value_size));
    panels = shelves.take(queries * problem.size);
    sums = shelves.take(queries * problem.value_size);
    peaks = shelves.take(queries);
    totals = shelves.take(queries);
    end = shelves.used();
  }

  int64_t scores, bias, bias_rows, keys, values, panels, sums, peaks, totals, end;
};

class Tiled::Worker {
 public:
  Worker(const Tiled& plan, const Head& head, gemm::Range queries, float* scratch)
      : plan_(plan),
        problem_(plan.problem_),
        head_(head),
        queries_(queries),
        places_(problem_, plan.grid_.rows.longest(), plan.block_keys_),
        scratch_(scratch) {}

  void run() {
    for_each_panel([&](const Panel& panel) { start(panel); });
    const gemm::Range seen = problem_.keys_seen_by(queries_);
    for (int64_t key = seen.begin; key < seen.end; key += plan_.block_keys_) {
      block_ = {key, std::min(key + plan_.block_keys_, seen.end)};
      is_block_copied_ = false;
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
    const int64_t full = gemm::panel_width();
    for (int64_t at = 0; at < queries_.size(); at += full) {
      const int64_t count = std::min(full, queries_.size() - at);
      visit({{queries_.begin + at, queries_.begin + at + count},
             gemm::padded_columns(count),
             scratch_ + places_.panels + at * problem_.size,
             {scratch_ + places_.peaks + at, scratch_ + places_.totals + at,
              scratch_ + places_.sums + at * problem_.value_size, problem_.value_size}});
    }
  }

  void start(const Panel& panel) const {
    const gemm::StridedMatrix rows = head_.queries.from(panel.queries.begin, 0);
    gemm::pack_panel({rows.data, rows.column_stride, rows.row_stride}, problem_.size,
                     panel.queries.size(), panel.transposed);
    scale(panel.transposed, problem_.size * panel.width, problem_.scale);
    std::fill_n(panel.softmax.peaks, panel.width, hidden);
    std::fill_n(panel.softmax.totals, panel.width, 0.0F);
    std::fill_n(panel.softmax.sums, problem_.value_size * panel.width, 0.0F);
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
    multiply_keys(panel, skipped, scores);
    weigh_block(scores, panel.softmax);
    gemm::multiply_panel(
        {.m = problem_.value_size,
         .n = panel.width,
         .k = keys.size(),
         .a = {scratch_ + places_.values, 1, nullptr, plan_.value_offsets_.data() + skipped},
         .b = scores.scores,
         .b_stride = panel.width,
         .c = panel.softmax.sums,
         .c_stride = panel.width,
         .accumulate = true});
  }

  void multiply_keys(const Panel& panel, int64_t first_key, const ScoreBlock& scores) const {
    const int64_t stride = gemm::padded_columns(problem_.size);
    const float* keys = scratch_ + places_.keys + first_key * stride;
    for (int64_t at = 0; at == 0 || at < problem_.size; at += gemm::most_depth) {
      gemm::multiply_panel({.m = scores.keys,
                            .n = panel.width,
                            .k = std::min(gemm::most_depth, problem_.size - at),
                            .a = {keys + at, stride, nullptr, gemm::adjacent_offsets()},
                            .b = panel.transposed + at * panel.width,
                            .b_stride = panel.width,
                            .c = scores.scores,
                            .c_stride = panel.width,
                            .accumulate = at != 0});
    }
  }

  /// The rows of a head lie far apart, in few sets of the cache, where no prefetcher follows them.
  void copy_block() {
    if (std::exchange(is_block_copied_, true)) return;
    gemm::pack_panel(head_.keys.from(block_.begin, 0), block_.size(), problem_.size,
                     scratch_ + places_.keys);
    gemm::pack_panel(head_.values.from(block_.begin, 0), block_.size(), problem_.value_size,
                     scratch_ + places_.values);
  }

  /// Gives the scores what the mask adds to them. Returns whether any can have a weight.
  bool find_bias(const Panel& panel, gemm::Range keys, ScoreBlock& scores) const {
    const Mask& mask = head_.mask;
    const int64_t row_count = mask.query_stride == 0 ? 1 : panel.queries.size();
    float* room = scratch_ + places_.bias_rows;
    const float* first = mask.row(panel.queries.begin, keys, room);
    Effect effect = effect_of(first, keys.size());
    for (int64_t i = 1; i < row_count; ++i) {
      const float* row = mask.row(panel.queries.begin + i, keys, room + i * keys.size());
      if (effect != Effect::other && effect_of(row, keys.size()) != effect) effect = Effect::other;
    }
    if (effect == Effect::none) return true;
    const float* peaks = panel.softmax.peaks;
    const auto is_real = [](float peak) { return peak > least_real_score; };
    if (effect == Effect::swamps && std::all_of(peaks, peaks + panel.queries.size(), is_real)) {
      return false;
    }
    scores.bias_is_by_key = row_count == 1;
    scores.bias = scores.bias_is_by_key ? first : scratch_ + places_.bias;
    if (!scores.bias_is_by_key) {
      gemm::pack_panel({first, 1, first == room ? keys.size() : mask.query_stride}, keys.size(),
                       row_count, scratch_ + places_.bias);
    }
    return true;
  }

  const Tiled& plan_;
  const Problem& problem_;
  Head head_;
  gemm::Range queries_;
  Places places_;
  float* scratch_;
  gemm::Range block_;
  bool is_block_copied_ = false;
};

Tiled::Tiled(const Problem& problem, int64_t threads) : problem_(problem) {
  grid_ = {problem.batch * problem.heads, {problem.queries, gemm::panel_width()}, {1}};
  grid_.rows.limit(most_task_queries);
  const auto floats = static_cast<double>(problem.keys * (problem.size + problem.value_size));
  grid_.share_among(threads, {floats * gemm::multiply_add_time(), 0, floats * gemm::fetch_time});

  gemm::Cut blocks{std::max<int64_t>(problem.keys, 1), gemm::tile_rows};
  blocks.limit(most_block_keys);
  block_keys_ = blocks.longest();
  for (int64_t key = 0; key < block_keys_; ++key) {
    value_offsets_.push_back(key * gemm::padded_columns(problem.value_size));
  }
}

int64_t Tiled::scratch_floats() const {
  return Places(problem_, grid_.rows.longest(), block_keys_).end;
}

void Tiled::run(const gemm::Task& task, const Tensors& tensors, float* scratch) const {
  const Head head = tensors.head(task.item / problem_.heads, task.item % problem_.heads);
  Worker(*this, head, task.rows, scratch).run();
}

}  // namespace tenon::cpu::attention
