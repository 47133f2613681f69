// Follows each channel through the nodes of a shuffle.
#include "bolt/layers/shuffle_pattern.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace tenon::bolt {
namespace {

using Origins = std::vector<ChannelOrigin>;

bool is_channel_axis(int64_t axis, const sdk::Operand& tensor) {
  return axis == 1 || axis == 1 - tensor.rank();
}

/// Whether it is float32 with spatial axes, and all dimensions but the batch are known.
bool is_sized_image(const sdk::Operand& tensor) {
  return tensor.dtype() == TENON_FLOAT32 && tensor.rank() >= 3 &&
         std::all_of(tensor.dims().begin() + 1, tensor.dims().end(),
                     [](int64_t dim) { return dim > 0; });
}

bool joins_channels(const sdk::Node& node) {
  if (node.op() != "Concat" || !is_sized_image(node.output(0))) return false;
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (!is_sized_image(node.input(i))) return false;
  }
  return is_channel_axis(node.attribute<int64_t>("axis"), node.output(0));
}

/// Whether `grouped` is `whole` with its channels on two axes.
bool groups_channels(const sdk::Operand& whole, const sdk::Operand& grouped) {
  if (!is_sized_image(whole) || !is_sized_image(grouped)) return false;
  const sdk::Dims dims = grouped.dims();
  return dims[1] * dims[2] == whole.dims()[1] &&
         std::equal(dims.begin() + 3, dims.end(), whole.dims().begin() + 2, whole.dims().end());
}

bool is_shuffle(const sdk::Node& unfold, const sdk::Node& swap, const sdk::Node& fold) {
  if (unfold.op() != "Reshape" || swap.op() != "Transpose" || fold.op() != "Reshape") return false;
  if (!groups_channels(unfold.input(0), unfold.output(0))) return false;
  std::vector<int64_t> order(unfold.output(0).dims().size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[1], order[2]);
  return swap.input(0).id() == unfold.output(0).id() && fold.input(0).id() == swap.output(0).id() &&
         swap.attributes<int64_t>("perm") == order &&
         groups_channels(fold.output(0), swap.output(0));
}

std::optional<int64_t> single_constant(const sdk::Node& node, size_t input) {
  if (!node.has_input(input)) return std::nullopt;
  const sdk::Operand operand = node.input(input);
  if (!operand.is_constant() || operand.dtype() != TENON_INT64) return std::nullopt;
  const std::span<const int64_t> values = node.constant<int64_t>(input);
  return values.size() == 1 ? std::optional(values[0]) : std::nullopt;
}

/// For a node whose outputs are consecutive runs of its input's channels: where the first starts.
std::optional<int64_t> cut_start(const sdk::Node& node) {
  if (node.op() != "Split" && node.op() != "Slice") return std::nullopt;
  for (size_t i = 0; i < node.output_count(); ++i) {
    if (!node.has_output(i) || !is_sized_image(node.output(i))) return std::nullopt;
  }
  const sdk::Operand input = node.input(0);
  const bool splits = node.op() == "Split";
  const auto axis = splits ? node.attribute<int64_t>("axis") : single_constant(node, 3);
  if (!axis || !is_channel_axis(*axis, input)) return std::nullopt;
  if (splits) return 0;
  const std::optional<int64_t> start = single_constant(node, 1);
  if (!start || (node.has_input(4) && single_constant(node, 4) != 1)) return std::nullopt;
  return *start < 0 ? std::max<int64_t>(*start + input.dims()[1], 0) : *start;
}

/// The channels of a part's first `count` inputs, one after another.
Origins channels_read_by(const Wiring& wiring, const sdk::Node& part, size_t count) {
  Origins origins;
  for (size_t i = 0; i < count; ++i) {
    const size_t input = wiring.input(part, i);
    for (int64_t channel = 0; channel < part.input(i).dims()[1]; ++channel) {
      origins.push_back({input, channel});
    }
  }
  return origins;
}

Origins shuffled(const Origins& origins, size_t groups) {
  Origins result;
  for (size_t i = 0; i < origins.size(); ++i) {
    result.push_back(origins[i % groups * (origins.size() / groups) + i / groups]);
  }
  return result;
}

}  // namespace

std::vector<size_t> find_shuffle(const sdk::Graph& graph, const Dataflow& dataflow, size_t first) {
  std::vector<size_t> nodes = {first};
  const size_t length = joins_channels(graph.node(first)) ? 4 : 3;
  while (nodes.size() < length) {
    const std::optional<size_t> next = dataflow.successor(nodes.back());
    if (!next) return {};
    nodes.push_back(*next);
  }
  const auto from_end = [&](size_t i) { return graph.node(nodes[length - i]); };
  if (!is_shuffle(from_end(3), from_end(2), from_end(1))) return {};
  // The step takes its last part's place, so it may hold only cuts that follow at once.
  for (const size_t reader : dataflow.readers(nodes.back())) {
    if (reader != nodes.back() + 1 || !cut_start(graph.node(reader))) break;
    nodes.push_back(reader);
  }
  return nodes;
}

std::optional<std::vector<Origins>> trace_shuffle(const sdk::Node& step) {
  const Wiring wiring(step);
  const std::vector<sdk::Node>& parts = wiring.parts();
  const size_t unfold = joins_channels(parts[0]) ? 1 : 0;
  if (parts.size() < unfold + 3 ||
      !is_shuffle(parts[unfold], parts[unfold + 1], parts[unfold + 2]) ||
      (unfold == 1 && parts[1].input(0).id() != parts[0].output(0).id())) {
    return std::nullopt;
  }
  const Origins joined =
      channels_read_by(wiring, parts[0], unfold == 1 ? parts[0].input_count() : 1);
  const Origins whole = shuffled(joined, static_cast<size_t>(parts[unfold].output(0).dims()[1]));
  const size_t whole_id = parts[unfold + 2].output(0).id();

  std::map<size_t, Origins> values = {{whole_id, whole}};
  for (const sdk::Node& cut : std::span(parts).subspan(unfold + 3)) {
    const std::optional<int64_t> start = cut_start(cut);
    if (!start || cut.input(0).id() != whole_id) return std::nullopt;
    auto first = whole.begin() + *start;
    for (size_t i = 0; i < cut.output_count(); ++i) {
      const auto last = first + cut.output(i).dims()[1];
      values[cut.output(i).id()].assign(first, last);
      first = last;
    }
  }
  std::vector<Origins> outputs;
  for (size_t i = 0; i < step.output_count(); ++i) {
    const auto value = values.find(step.output(i).id());
    if (value == values.end()) return std::nullopt;
    outputs.push_back(value->second);
  }
  return outputs;
}

}  // namespace tenon::bolt
