// Matches names against patterns, and reads a state's first shape from what the graph does to it.
#include "core/passes/carry/pairs.hpp"

#include <algorithm>
#include <array>

#include "core/error.hpp"
#include "core/passes/carry/caches.hpp"

namespace tenon::core {
namespace {

/// The usual names: of Optimum, ONNX Runtime's converters, k2, Silero, PyTorch and ONNX itself.
constexpr std::array<std::string_view, 8> usual_pairs = {"present*=past_key_values*",
                                                         "present*=past*",
                                                         "new_*=*",
                                                         "stateN=state",
                                                         "hn=h0",
                                                         "cn=c0",
                                                         "Y_h=initial_h",
                                                         "Y_c=initial_c"};

/// By input: the output that feeds it.
using Feeds = std::map<size_t, size_t>;

/// The input that a pattern "OUTPUT=INPUT" names for an output; nothing if that does not match.
std::optional<std::string> fed_by(std::string_view pattern, std::string_view name) {
  const size_t equals = pattern.rfind('=');
  const std::string_view output = pattern.substr(0, equals);
  std::string input(pattern.substr(equals + 1));
  const size_t star = output.find('*');
  if (star == output.npos) return name == output ? std::optional(input) : std::nullopt;
  if (name.size() + 1 < output.size() || !name.starts_with(output.substr(0, star)) ||
      !name.ends_with(output.substr(star + 1))) {
    return std::nullopt;
  }
  if (const size_t place = input.find('*'); place != input.npos) {
    input.replace(place, 1, name.substr(star, name.size() + 1 - output.size()));
  }
  return input;
}

/// The positions of a model's ports, by name.
struct PortNumbers {
  using ByName = std::multimap<std::string_view, size_t>;

  explicit PortNumbers(const ImportedModel& model) {
    for (const Port& port : model.inputs) inputs.emplace(port.name, inputs.size());
    for (const Port& port : model.outputs) outputs.emplace(port.name, outputs.size());
  }

  ByName inputs;
  ByName outputs;
};

Feeds match_pairs(const PortNumbers& ports, std::string_view pattern) {
  const std::string_view wanted = pattern.substr(0, pattern.rfind('='));
  const auto [first, last] = wanted.find('*') == wanted.npos
                                 ? ports.outputs.equal_range(wanted)
                                 : std::pair(ports.outputs.begin(), ports.outputs.end());
  Feeds feeds;
  for (auto output = first; output != last; ++output) {
    const std::optional<std::string> name = fed_by(pattern, output->first);
    if (!name) continue;
    for (auto [input, end] = ports.inputs.equal_range(*name); input != end; ++input) {
      if (feeds.emplace(input->second, output->second).second) continue;
      fail(TENON_ERROR_INVALID_ARGUMENT, R"(carry is "{}", which feeds the input "{}" twice)",
           pattern, *name);
    }
  }
  return feeds;
}

/// An encoder's keys and values are made once, and later runs give empty ones in their place.
Feeds match_usual_pairs(const ImportedModel& model, const PortNumbers& ports) {
  Feeds feeds;
  for (const std::string_view pattern : usual_pairs) feeds.merge(match_pairs(ports, pattern));
  std::erase_if(feeds, [&](const auto& feed) {
    return model.inputs[feed.first].name.find(".encoder.") != std::string::npos;
  });
  return feeds;
}

std::string first_names(const std::vector<Port>& ports) {
  constexpr size_t most_shown = 6;
  std::string text;
  for (size_t i = 0; i < std::min(ports.size(), most_shown); ++i) {
    text += fmt::format(R"({}"{}")", i == 0 ? "" : ", ", ports[i].name);
  }
  return ports.empty() ? "none" : ports.size() > most_shown ? text + ", ..." : text;
}

void check_pair(const ImportedModel& model, size_t input, size_t output) {
  const Facts& taken = model.graph.inputs[input]->facts;
  const Facts& given = model.graph.outputs[output]->facts;
  const auto agree = [](Dim a, Dim b) { return !conflict(a, b); };
  const bool fits =
      !taken.ranked || !given.ranked || std::ranges::equal(taken.shape, given.shape, agree);
  if (fits && taken.dtype == given.dtype) return;
  fail(TENON_ERROR_INVALID_ARGUMENT,
       R"(the output "{}" ({} {}) cannot be carried to the input "{}" ({} {}))",
       model.outputs[output].name, dtype_name(given.dtype), to_string(given.shape),
       model.inputs[input].name, dtype_name(taken.dtype), to_string(taken.shape));
}

/// The states that the model itself declares.
Feeds declared_feeds(const ImportedModel& model, const PortNumbers& ports) {
  Feeds feeds;
  for (size_t input = 0; input < model.inputs.size(); ++input) {
    const std::string& source = model.inputs[input].fed_by;
    if (source.empty()) continue;
    const auto [first, end] = ports.outputs.equal_range(source);
    if (first == end) invalid(R"(it has no output "{}" to feed a state)", source);
    const size_t output = std::prev(end)->second;  // those of states come last
    try {
      check_pair(model, input, output);
    } catch (const Error& error) {
      invalid("{}", error.what());
    }
    feeds[input] = output;
  }
  return feeds;
}

Feeds find_feeds(const ImportedModel& model, const std::vector<std::string>& wishes) {
  const PortNumbers ports(model);
  Feeds feeds = declared_feeds(model, ports);
  for (const std::string& wish : wishes) {
    const Feeds found = wish == "auto" ? match_usual_pairs(model, ports) : match_pairs(ports, wish);
    if (found.empty()) {
      fail(TENON_ERROR_INVALID_ARGUMENT,
           R"(carry is "{}", which pairs no output with an input; the outputs are {} and the )"
           "inputs {}",
           wish, first_names(model.outputs), first_names(model.inputs));
    }
    for (const auto& [input, output] : found) {
      if (feeds.emplace(input, output).first->second != output) {
        fail(TENON_ERROR_INVALID_ARGUMENT, R"(carry feeds the input "{}" twice)",
             model.inputs[input].name);
      }
      check_pair(model, input, output);
    }
  }
  return feeds;
}

/// The items that `last` does not name, and then those that it does.
template <class Item>
void put_last(std::vector<Item>& items, const std::vector<size_t>& last) {
  std::vector<bool> is_last(items.size());
  for (const size_t i : last) is_last[i] = true;
  std::vector<Item> ordered;
  for (size_t i = 0; i < items.size(); ++i) {
    if (!is_last[i]) ordered.push_back(items[i]);
  }
  for (const size_t i : last) ordered.push_back(items[i]);
  items = std::move(ordered);
}

std::string_view dim_name(const Port& port, size_t axis) {
  return axis < port.dim_names.size() ? port.dim_names[axis] : std::string_view();
}

/// The dimensions of the inputs that are no states.
class InputDims {
 public:
  InputDims(const ImportedModel& model, size_t input_count) {
    for (size_t input = 0; input < input_count; ++input) {
      const Shape& shape = model.graph.inputs[input]->facts.shape;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        const std::string_view name = dim_name(model.inputs[input], axis);
        if (!name.empty()) by_name_.try_emplace(name, input, axis);
        if (!shape[axis].known()) by_symbol_.try_emplace(shape[axis].hash(), input, axis);
      }
    }
  }

  /// The first that has this name or is this symbol.
  std::optional<FirstDim> find(std::string_view name, Dim symbol) const {
    constexpr Position none = {SIZE_MAX, 0};
    const auto named = by_name_.find(name);
    const auto equal = by_symbol_.find(symbol.hash());
    const Position first = std::min(named != by_name_.end() ? named->second : none,
                                    equal != by_symbol_.end() ? equal->second : none);
    if (first == none) return std::nullopt;
    return FirstDim{.input = first.first, .axis = first.second};
  }

 private:
  using Position = std::pair<size_t, size_t>;  // an input and its axis

  std::map<std::string_view, Position> by_name_;
  std::map<uint64_t, Position> by_symbol_;
};

}  // namespace

size_t set_states_apart(ImportedModel& model, const std::vector<std::string>& wishes) {
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
  for (const auto& [input, output] : find_feeds(model, wishes)) {
    inputs.push_back(input);
    outputs.push_back(output);
  }
  if (inputs.empty()) return 0;
  put_last(model.inputs, inputs);
  put_last(model.graph.inputs, inputs);
  put_last(model.outputs, outputs);
  put_last(model.graph.outputs, outputs);
  return inputs.size();
}

std::vector<FirstShape> first_shapes(const ImportedModel& model, size_t state_count,
                                     const std::map<std::string, Dims>& hints) {
  if (state_count == 0) return {};
  const Graph& graph = model.graph;
  const size_t ordinary = graph.inputs.size() - state_count;
  const InputDims input_dims(model, ordinary);
  const std::vector<std::optional<size_t>> growing = growing_axes(graph, state_count);
  const auto first_dim = [&](size_t state, size_t axis) -> FirstDim {
    const Port& port = model.inputs[ordinary + state];
    const Value& past = *graph.inputs[ordinary + state];
    const Value& present = *graph.outputs[graph.outputs.size() - state_count + state];
    if (past.facts.shape[axis].known()) return {past.facts.shape[axis].value()};
    if (axis == growing[state]) return {0};
    const Dim made = present.facts.ranked ? present.facts.shape[axis] : Dim::unknown();
    if (made.known()) return {made.value()};
    if (const auto same = input_dims.find(dim_name(port, axis), made)) return *same;
    const Dim hint = past.hint.shape[axis];
    if (present.hint.shape.size() > axis && present.hint.shape[axis] != hint) return {0};
    return {hints.contains(port.name) ? hint.value() : 1};
  };
  std::vector<FirstShape> shapes(state_count);
  for (size_t state = 0; state < state_count; ++state) {
    const Facts& past = graph.inputs[ordinary + state]->facts;
    if (!past.ranked) continue;
    std::vector<FirstDim>& shape = shapes[state].emplace();
    for (size_t axis = 0; axis < past.rank(); ++axis) shape.push_back(first_dim(state, axis));
  }
  return shapes;
}

}  // namespace tenon::core
