// Takes the tensor at a constant position of a sequence straight from what made the sequence.
#include <algorithm>
#include <numeric>

#include "core/ops/rule_context.hpp"
#include "core/passes/constants.hpp"
#include "core/passes/rules.hpp"

namespace tenon::core {
namespace {

/// Nothing if it is out of range, which is for a run to report.
std::optional<int64_t> from_start(int64_t position, int64_t count) {
  if (position < -count || position >= count) return std::nullopt;
  return position < 0 ? position + count : position;
}

struct Part {
  int64_t start;
  int64_t end;
};

/// `split` is absent, the length of every part, or a list of the parts' lengths.
std::optional<Part> find_part(const ValuePtr& split, int64_t length, int64_t position) {
  const std::optional<Dims> lengths = split ? constant_integers(split) : Dims{1};
  if (!lengths) return std::nullopt;
  if (!split || split->facts.shape.empty()) {
    const int64_t each = std::min(lengths->front(), length);
    if (each < 1) return std::nullopt;
    const std::optional<int64_t> index = from_start(position, ceil_div(length, each).value());
    if (!index) return std::nullopt;
    return Part{*index * each, std::min(length, (*index + 1) * each)};
  }
  const auto fits = [&](int64_t part) { return part >= 0 && part <= length; };
  const std::optional<int64_t> index = from_start(position, std::ssize(*lengths));
  if (!index || !std::all_of(lengths->begin(), lengths->end(), fits)) return std::nullopt;
  if (std::accumulate(lengths->begin(), lengths->end(), Dim(0)) != length) return std::nullopt;
  const auto part = lengths->begin() + *index;
  const int64_t start = std::accumulate(lengths->begin(), part, int64_t{0});
  return Part{start, start + *part};
}

Replacement part_of_split(Rewriter& rewriter, const Node& split, int64_t position) {
  const ValuePtr whole = split.inputs[0];
  if (!whole->facts.ranked) return std::nullopt;
  const int64_t axis = split.attributes.integer("axis");
  const Dim length = whole->facts.shape[normalise_axis(axis, whole->facts.rank())];
  if (!length.known()) return std::nullopt;
  const std::optional<Part> part = find_part(split.input(1), length.value(), position);
  if (!part) return std::nullopt;
  const bool drops_axis = !split.input(1) && !split.attributes.flag("keepdims");
  const ValuePtr axes = Builder::integers({axis});
  const ValuePtr slice = rewriter.add(
      "Slice", {whole, Builder::integers({part->start}), Builder::integers({part->end}), axes});
  return Values{drops_axis ? rewriter.add("Squeeze", {slice, axes}) : slice};
}

}  // namespace

Replacement bypass_sequence(Rewriter& rewriter, Node& node) {
  if (!node.is("SequenceAt")) return std::nullopt;
  const std::optional<Dims> position = constant_integers(node.input(1));
  const Node* maker = rewriter.producer(node.inputs[0]);
  if (!position || position->size() != 1 || maker == nullptr) return std::nullopt;
  if (maker->is("SplitToSequence")) return part_of_split(rewriter, *maker, position->front());
  if (!maker->is("SequenceConstruct")) return std::nullopt;
  const std::optional<int64_t> index = from_start(position->front(), std::ssize(maker->inputs));
  if (!index) return std::nullopt;
  return Values{maker->inputs[static_cast<size_t>(*index)]};
}

}  // namespace tenon::core
