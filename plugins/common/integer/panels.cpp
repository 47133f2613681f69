// Packs weights, and splits off what a step cannot hold.
#include "common/integer/panels.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "common/integer/bursts.hpp"
#include "common/integer/tile.hpp"

namespace tenon::common::integer {
namespace {

/// Dot::bytes takes three instructions where Dot::words takes four.
constexpr double most_spills_a_step = 0.3;

/// A centred weight is used up within three steps, and the second of its pair within three more.
constexpr int64_t most_spills_of_one_step = 5;

/// Moves as much of each weight into `taken` as a step can hold. Returns whether any is left.
bool take_step(int16_t* weights, int64_t count, Dot dot, int8_t* taken) {
  const int16_t room = dot == Dot::bytes ? most_lane_weight : 256;
  int16_t left = 0;
  for (int64_t i = 0; i < count; i += 2) {
    const int16_t first = std::clamp<int16_t>(weights[i], INT8_MIN, INT8_MAX);
    const int16_t second =
        std::clamp(std::clamp<int16_t>(weights[i + 1], INT8_MIN, INT8_MAX),
                   static_cast<int16_t>(-room - first), static_cast<int16_t>(room - first));
    taken[i] = static_cast<int8_t>(first);
    taken[i + 1] = static_cast<int8_t>(second);
    weights[i] = static_cast<int16_t>(weights[i] - first);
    weights[i + 1] = static_cast<int16_t>(weights[i + 1] - second);
    left = static_cast<int16_t>(left | weights[i] | weights[i + 1]);
  }
  return left != 0;
}

/// The contents of a Panels' two buffers.
class Packing {
 public:
  Packing(const sdk::Node& node, const Filter& filter, const Runs& runs, Dot dot)
      : filter_(filter),
        dot_(dot),
        steps_(runs.count * runs.steps_each(dot)),
        source_(reinterpret_cast<const uint8_t*>(node.constant_bytes(1).data())),
        flip_(flip_of(node.input(1).dtype())),
        zero_points_(filter.zero_points(node)) {
    locate_weights(runs);
    const int64_t group_vectors = sdk::ceil_div(filter.outputs, lanes_);
    const int64_t panel_vectors = tile_vectors(vector_target());
    index = {dot == Dot::words ? 1 : 0, 0};
    words.resize(static_cast<size_t>(filter.groups * group_vectors * steps_ * lanes_));
    for (int64_t vector = 0; vector < filter.groups * group_vectors; ++vector) {
      const int64_t in_group = vector % group_vectors;
      const int64_t in_panel = in_group % panel_vectors;
      gather(vector / group_vectors * filter.outputs + in_group * lanes_,
             std::min(lanes_, filter.outputs - in_group * lanes_));
      place(words.data() + ((vector - in_panel) * steps_ + in_panel) * lanes_,
            std::min(panel_vectors, group_vectors - (in_group - in_panel)) * lanes_);
      index.push_back(static_cast<int32_t>(spilt_steps_.size()));
    }
    index.insert(index.end(), sums_.begin(), sums_.end());
    spill_share = static_cast<double>(spilt_.size()) / static_cast<double>(words.size());
    spilt_.insert(spilt_.end(), spilt_steps_.begin(), spilt_steps_.end());
    words.insert(words.end(), spilt_.begin(), spilt_.end());
  }

  std::vector<int32_t> index;
  std::vector<int32_t> words;
  double spill_share = 0;

 private:
  struct Move {
    int64_t source;  ///< in a column
    int64_t target;  ///< in `centred_`, for lane 0
  };

  int64_t step_length() const { return step_size / element_size(dot_); }

  void locate_weights(const Runs& runs) {
    const int64_t length = step_length();
    for (int64_t k = 0; k < filter_.depth(); ++k) {
      const int64_t in_run = k % runs.length;
      const int64_t step = k / runs.length * runs.steps_each(dot_) + in_run / length;
      moves_.push_back({k % filter_.channels * filter_.channel_stride + k / filter_.channels,
                        step * lanes_ * length + in_run % length});
    }
  }

  /// Fills `centred_` with a vector of columns.
  void gather(int64_t first_column, int64_t columns) {
    centred_.assign(static_cast<size_t>(steps_ * lanes_ * step_length()), 0);
    const uint8_t* first = source_ + first_column * filter_.column_stride;
    const int32_t* zero_points = zero_points_.data() + first_column;
    const int64_t stride = filter_.column_stride;
    const int64_t length = step_length();
    const uint8_t flip = flip_;
    // Unsigned, since the sums of MatMulInteger may wrap round.
    std::array<uint32_t, widest_panel> sums{};
    for (const Move& move : moves_) {
      const uint8_t* source = first + move.source;
      int16_t* target = centred_.data() + move.target;
      for (int64_t lane = 0; lane < columns; ++lane) {
        const int32_t weight = (source[lane * stride] ^ flip) - zero_points[lane];
        target[lane * length] = static_cast<int16_t>(weight);
        sums[static_cast<size_t>(lane)] += static_cast<uint32_t>(weight);
      }
    }
    sums_.insert(sums_.end(), sums.begin(), sums.begin() + lanes_);
  }

  void place(int32_t* target, int64_t step_stride) {
    const int64_t count = lanes_ * step_length();
    for (int64_t step = 0; step < steps_; ++step, target += step_stride) {
      int16_t* weights = centred_.data() + step * count;
      if (element_size(dot_) == 2) {
        std::memcpy(target, weights, static_cast<size_t>(lanes_ * step_size));
        continue;
      }
      for (int32_t* to = target; take_step(weights, count, dot_, reinterpret_cast<int8_t*>(to));) {
        spilt_steps_.push_back(static_cast<int32_t>(step));
        to = &*spilt_.insert(spilt_.end(), static_cast<size_t>(lanes_), 0);
      }
    }
  }

  Filter filter_;
  Dot dot_;
  int64_t lanes_ = vector_lanes();
  int64_t steps_;
  const uint8_t* source_;
  uint8_t flip_;
  std::vector<int32_t> zero_points_;
  std::vector<Move> moves_;
  std::vector<int16_t> centred_;  ///< [step][lane][element]
  std::vector<int32_t> sums_;
  std::vector<int32_t> spilt_;
  std::vector<int32_t> spilt_steps_;
};

void require_sound(bool is_sound) {
  if (!is_sound) sdk::fail(TENON_ERROR_INVALID_MODEL, "its packed weights are damaged");
}

}  // namespace

Panels::Panels(const Filter& filter, const Runs& runs, const sdk::NodeStore& store)
    : lanes_(vector_lanes()),
      panel_vectors_(tile_vectors(vector_target())),
      group_vectors_(sdk::ceil_div(filter.outputs, lanes_)),
      vectors_(filter.groups * group_vectors_),
      dot_(forced_dot().value_or(best_dot())) {
  const bool may_widen = dot_ == Dot::bytes && !forced_dot();
  const std::string layout = sdk::text(name_of(dot_), may_widen ? " or words" : "");
  std::optional<Packing> packing;
  const auto buffer = [&](const char* name, std::vector<int32_t> Packing::* part, int64_t count) {
    return WeightBuffer<int32_t>(store, layout + name, count, [&](int32_t* target) {
      if (!packing) packing.emplace(store.node(), filter, runs, dot_);
      if (may_widen && packing->spill_share > most_spills_a_step) {
        packing.emplace(store.node(), filter, runs, Dot::words);
      }
      require_sound(std::ssize(*packing.*part) == count);
      std::ranges::copy(*packing.*part, target);
    });
  };
  index_ = buffer(", index", &Packing::index, 2 + vectors_ + vectors_ * lanes_);
  if (index_.data()[0] != 0) dot_ = Dot::words;
  steps_ = runs.count * runs.steps_each(dot_);
  require_sound(first_spill(0) == 0 && std::is_sorted(index_.data() + 1, sums(0)));
  require_sound(first_spill(vectors_) <= vectors_ * steps_ * most_spills_of_one_step);
  words_ = buffer(", weights", &Packing::words,
                  vectors_ * steps_ * lanes_ + first_spill(vectors_) * (lanes_ + 1));
  require_sound(
      std::ranges::all_of(spilt_steps(), [&](int32_t step) { return step >= 0 && step < steps_; }));
  if (dot_ != Dot::bytes || group_vectors_ < panel_vectors_ || find_burst_multiply() == nullptr)
    return;
  bursts_ = {store, layout + ", bursts", vectors_ / panel_vectors_ * steps_,
             [&](uint8_t* lengths) { list_bursts(lengths); }};
}

void Panels::list_bursts(uint8_t* lengths) const {
  for (int64_t vector = 0; vector < vectors_; ++vector) {
    if (!starts_whole_panel(vector)) continue;
    find_bursts(weights(vector), steps_, lengths + vector / panel_vectors_ * steps_);
  }
}

bool Panels::starts_whole_panel(int64_t vector) const {
  const int64_t in_group = vector % group_vectors_;
  return in_group % panel_vectors_ == 0 && in_group + panel_vectors_ <= group_vectors_;
}

const uint8_t* Panels::bursts(int64_t vector) const {
  if (bursts_.data() == nullptr || !starts_whole_panel(vector)) return nullptr;
  const uint8_t* lengths = bursts_.data() + vector / panel_vectors_ * steps_;
  return lengths[0] == 0 ? nullptr : lengths;
}

}  // namespace tenon::common::integer
