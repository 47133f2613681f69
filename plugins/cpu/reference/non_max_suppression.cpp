// NonMaxSuppression: for each image and class, keeps boxes by falling score unless one that is
// already kept overlaps them too much.
#include <algorithm>
#include <optional>

#include "cpu/reference/kernels.hpp"
#include "cpu/reference/wide.hpp"

namespace tenon::reference {
namespace {

constexpr size_t limit_input = 2;
constexpr size_t overlap_input = 3;
constexpr size_t score_input = 4;

/// In float32, the type of the op's inputs, so that an overlap equal to the threshold there is
/// equal here.
struct Box {
  std::array<float, 2> low;
  std::array<float, 2> high;

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
};

struct Candidate {
  float score;
  int64_t index;
};

float intersection_over_union(const Box& x, const Box& y) {
  float shared = 1;
  for (size_t axis = 0; axis < 2; ++axis) {
    const float length = std::min(x.high[axis], y.high[axis]) - std::max(x.low[axis], y.low[axis]);
    if (length <= 0) return 0;
    shared *= length;
  }
  return shared / (x.area() + y.area() - shared);
}

std::optional<float> optional_number(const sdk::Operands& operands, size_t input) {
  if (!operands.has_input(input) || operands.input(input).count() == 0) return std::nullopt;
  return operands.input(input).read<float>(0);
}

/// The boxes that score above the threshold, best first.
std::span<Candidate> rank_candidates(const sdk::RunContext& context, int64_t row,
                                     Candidate* candidates) {
  const Reader<double> scores(context.input(1));
  const int64_t box_count = context.input(1).dim(2);
  const std::optional<float> threshold = optional_number(context, score_input);
  size_t count = 0;
  for (int64_t i = 0; i < box_count; ++i) {
    const auto score = static_cast<float>(scores[row * box_count + i]);
    if (threshold ? score > *threshold : !std::isnan(score)) candidates[count++] = {score, i};
  }
  std::sort(candidates, candidates + count, [](Candidate x, Candidate y) {
    return x.score != y.score ? x.score > y.score : x.index < y.index;
  });
  return {candidates, count};
}

class NonMaxSuppression {
 public:
  struct State {
    int64_t limit;  ///< of the boxes kept for one image and class
    size_t candidates_offset;
    size_t kept_offset;
  };

  explicit NonMaxSuppression(const sdk::Node& node)
      : is_centred_(node.attribute<bool>("center_point_box")) {}

  static State resize(sdk::ResizeContext& context) {
    const int64_t box_count = context.input(1).dim(2);
    const int64_t limit = std::min(context.input(limit_input).read<int64_t>(0), box_count);
    return {limit, context.reserve_scratch(box_count * sizeof(Candidate)),
            context.reserve_scratch(limit * sizeof(Box))};
  }

  void run(sdk::RunContext& context, const State& state) const {
    const sdk::Tensor scores = context.input(1);
    const Reader<double> boxes(context.input(0));
    const float threshold = optional_number(context, overlap_input).value_or(0);
    if (!(threshold >= 0 && threshold <= 1)) {
      sdk::fail(TENON_ERROR_INVALID_INPUT, "iou_threshold must lie between 0 and 1");
    }
    auto* candidates = context.scratch<Candidate>(state.candidates_offset);
    auto* kept = context.scratch<Box>(state.kept_offset);
    auto* output = context.output(0).data<int64_t>();
    int64_t total = 0;
    for (int64_t row = 0; row < scores.dim(0) * scores.dim(1); ++row) {
      const int64_t image = row / scores.dim(1);
      int64_t kept_count = 0;
      for (const Candidate& candidate : rank_candidates(context, row, candidates)) {
        const Box box = read_box(boxes, image * scores.dim(2) + candidate.index);
        const auto suppresses = [&](const Box& other) {
          return intersection_over_union(box, other) > threshold;
        };
        if (std::any_of(kept, kept + kept_count, suppresses)) continue;
        kept[kept_count++] = box;
        const std::array selected{image, row % scores.dim(1), candidate.index};
        std::copy(selected.begin(), selected.end(), output + 3 * total++);
        if (kept_count == state.limit) break;
      }
    }
    context.shrink_output(0, std::array<int64_t, 2>{total, 3});
  }

 private:
  Box read_box(const Reader<double>& boxes, int64_t index) const {
    Box box{};
    for (int64_t axis = 0; axis < 2; ++axis) {
      const auto first = static_cast<float>(boxes[4 * index + axis]);
      const auto second = static_cast<float>(boxes[4 * index + axis + 2]);
      box.low[axis] = is_centred_ ? first - second / 2 : std::min(first, second);
      box.high[axis] = is_centred_ ? first + second / 2 : std::max(first, second);
    }
    return box;
  }

  bool is_centred_;
};

}  // namespace

void add_non_max_suppression(sdk::Backend& backend) {
  backend.add_kernel<NonMaxSuppression>("NonMaxSuppression", TENON_INT64);
}

}  // namespace tenon::reference
