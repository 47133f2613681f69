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

Feeds match_pairs(const ImportedModel& model, std::string_view pattern) {
  Feeds feeds;
  for (size_t output = 0; output < model.outputs.size(); ++output) {
    const std::optional<std::string> name = fed_by(pattern, model.outputs[output].name);
    for (size_t input = 0; input < model.inputs.size() && name; ++input) {
      if (model.inputs[input].name != *name || feeds.emplace(input, output).second) continue;
      fail(TENON_ERROR_INVALID_ARGUMENT, R"(carry is "{}", which feeds the input "{}" twice)",
           pattern, *name);
    }
  }
  return feeds;
}

/// An encoder's keys and values are made once, and later runs give empty ones in their place.
Feeds match_usual_pairs(const ImportedModel& model) {
  Feeds feeds;
  for (const std::string_view pattern : usual_pairs) feeds.merge(match_pairs(model, pattern));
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
Feeds declared_feeds(const ImportedModel& model) {
  Feeds feeds;
  for (size_t input = 0; input < model.inputs.size(); ++input) {
    const std::string& source = model.inputs[input].fed_by;
    if (source.empty()) continue;
    // They come last, so the search starts there.
    size_t output = model.outputs.size();
    while (output > 0 && model.outputs[output - 1].name != source) --output;
    if (output == 0) invalid(R"(it has no output "{}" to feed a state)", source);
    try {
      check_pair(model, input, output - 1);
    } catch (const Error& error) {
      invalid("{}", error.what());
    }
    feeds[input] = output - 1;
  }
  return feeds;
}

Feeds find_feeds(const ImportedModel& model, const std::vector<std::string>& wishes) {
  Feeds feeds = declared_feeds(model);
  for (const std::string& wish : wishes) {
    const Feeds found = wish == "auto" ? match_usual_pairs(model) : match_pairs(model, wish);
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
  std::vector<Item> ordered;
  for (size_t i = 0; i < items.size(); ++i) {
    if (std::find(last.begin(), last.end(), i) == last.end()) ordered.push_back(items[i]);
  }
  for (const size_t i : last) ordered.push_back(items[i]);
  items = std::move(ordered);
}

/// The first dimension of the first `count` inputs that satisfies `is_wanted(input, axis)`.
template <class Test>
std::optional<FirstDim> find_input_dim(const Graph& graph, size_t count, const Test& is_wanted) {
  for (size_t input = 0; input < count; ++input) {
    for (size_t axis = 0; axis < graph.inputs[input]->facts.shape.size(); ++axis) {
      if (is_wanted(input, axis)) return FirstDim{.input = input, .axis = axis};
    }
  }
  return std::nullopt;
}

std::string_view dim_name(const Port& port, size_t axis) {
  return axis < port.dim_names.size() ? port.dim_names[axis] : std::string_view();
}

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

std::optional<std::vector<FirstDim>> first_shape(const ImportedModel& model, size_t state_count,
                                                 size_t state, bool is_hinted) {
  const Graph& graph = model.graph;
  const size_t ordinary = graph.inputs.size() - state_count;
  const ValuePtr& past = graph.inputs[ordinary + state];
  const Value& present = *graph.outputs[graph.outputs.size() - state_count + state];
  if (!past->facts.ranked) return std::nullopt;

  const std::optional<size_t> growing = growing_axis(graph, past);
  const auto first_dim = [&](size_t axis) -> FirstDim {
    if (past->facts.shape[axis].known()) return {past->facts.shape[axis].value()};
    if (axis == growing) return {0};
    const Dim made = present.facts.ranked ? present.facts.shape[axis] : Dim::unknown();
    if (made.known()) return {made.value()};
    const std::string_view name = dim_name(model.inputs[ordinary + state], axis);
    const auto is_same = [&](size_t input, size_t other) {
      return (!name.empty() && dim_name(model.inputs[input], other) == name) ||
             made == graph.inputs[input]->facts.shape[other];
    };
    if (const auto same = find_input_dim(graph, ordinary, is_same)) return *same;
    const Dim hint = past->hint.shape[axis];
    if (present.hint.shape.size() > axis && present.hint.shape[axis] != hint) return {0};
    return {is_hinted ? hint.value() : 1};
  };
  std::vector<FirstDim> shape;
  for (size_t axis = 0; axis < past->facts.rank(); ++axis) shape.push_back(first_dim(axis));
  return shape;
}

}  // namespace tenon::core
