// Takes the tensor at a constant position of a sequence straight from what made the sequence.
#include <algorithm>
#include <unordered_map>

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

/// Of parts that have one length, but for a shorter last one.
std::optional<Part> even_part(int64_t each, int64_t length, int64_t position) {
  each = std::min(each, length);
  if (each < 1) return std::nullopt;
  const std::optional<int64_t> index = from_start(position, ceil_div(length, each).value());
  if (!index) return std::nullopt;
  return Part{*index * each, std::min(length, (*index + 1) * each)};
}

/// None unless their lengths add up to the whole.
std::vector<Part> listed_parts(const Dims& lengths, int64_t length) {
  std::vector<Part> parts;
  int64_t start = 0;
  for (const int64_t each : lengths) {
    if (each < 0 || each > length - start) return {};
    parts.push_back({start, start + each});
    start += each;
  }
  if (start != length) return {};
  return parts;
}

class SequenceBypass {
 public:
  Replacement operator()(Rewriter& rewriter, Node& node) {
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

 private:
  /// Input 1 is absent, the length of every part, or a list of the parts' lengths.
  std::optional<Part> find_part(const Node& split, int64_t length, int64_t position) {
    const ValuePtr lengths = split.input(1);
    if (!lengths) return even_part(1, length, position);
    if (!lengths->constant()) return std::nullopt;
    if (lengths->facts.shape.empty()) {
      return even_part(lengths->constant()->integer(0), length, position);
    }
    const auto [entry, is_new] = parts_.try_emplace(split.outputs[0]);
    std::vector<Part>& parts = entry->second;
    if (is_new) parts = listed_parts(constant_integers(lengths).value_or(Dims()), length);
    const std::optional<int64_t> index = from_start(position, std::ssize(parts));
    if (!index) return std::nullopt;
    return parts[static_cast<size_t>(*index)];
  }

  Replacement part_of_split(Rewriter& rewriter, const Node& split, int64_t position) {
    const ValuePtr whole = split.inputs[0];
    if (!whole->facts.ranked) return std::nullopt;
    const int64_t axis = split.attributes.integer("axis");
    const Dim length = whole->facts.shape[normalise_axis(axis, whole->facts.rank())];
    if (!length.known()) return std::nullopt;
    const std::optional<Part> part = find_part(split, length.value(), position);
    if (!part) return std::nullopt;
    const bool drops_axis = !split.input(1) && !split.attributes.flag("keepdims");
    const ValuePtr axes = Builder::integers({axis});
    const ValuePtr slice = rewriter.add(
        "Slice", {whole, Builder::integers({part->start}), Builder::integers({part->end}), axes});
    return Values{drops_axis ? rewriter.add("Squeeze", {slice, axes}) : slice};
  }

  /// By sequence, so that its list of lengths is read once however many parts are taken.
  std::unordered_map<ValuePtr, std::vector<Part>> parts_;
};

}  // namespace

Rewriter::Rule bypass_sequences() {
  return SequenceBypass();
}

}  // namespace tenon::core
