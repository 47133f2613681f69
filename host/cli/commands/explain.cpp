// `tenon explain`: shows who runs each step of a model, and who declined it.
#include <nlohmann/json.hpp>

#include <map>

#include "cli/commands/commands.hpp"
#include "cli/failure.hpp"
#include "cli/model_flags.hpp"
#include "cli/output.hpp"
#include "cli/text.hpp"

namespace tenon::cli {
namespace {

std::span<const char* const> inputs_of(const tenon_step& step) {
  return {step.inputs, step.input_count};
}

std::span<const char* const> outputs_of(const tenon_step& step) {
  return {step.outputs, step.output_count};
}

std::span<const tenon_refusal* const> refusals_of(const tenon_step& step) {
  return {step.refusals, step.refusal_count};
}

/// Numbers, symbols, and null where nothing is known.
Json shape_json(const tenon_port& port) {
  if (port.rank == TENON_UNKNOWN) return nullptr;
  Json dims = Json::array();
  for (int32_t axis = 0; axis < port.rank; ++axis) {
    Json& dim = dims.emplace_back();
    if (port.dims[axis] != TENON_UNKNOWN) {
      dim = port.dims[axis];
    } else if (port.dim_names[axis][0] != '\0') {
      dim = port.dim_names[axis];
    }
  }
  return dims;
}

Json ports_json(const std::vector<tenon_port>& ports) {
  Json list = Json::array();
  for (const tenon_port& port : ports) {
    Json& entry = list.emplace_back();
    entry["name"] = port.name;
    entry["dtype"] = tenon_dtype_name(port.dtype);
    entry["shape"] = shape_json(port);
  }
  return list;
}

Json step_json(const tenon_step& step) {
  Json entry;
  entry["name"] = step.name;
  entry["op"] = step.op;
  entry["sources"] = step.sources;
  entry["backend"] = step.backend;
  entry["kernel"] = step.kernel;
  entry["algorithm"] = step.algorithm;
  entry["format"] = step.format;
  entry["dtype"] = tenon_dtype_name(step.dtype);
  entry["shape"] = step.shape;
  entry["depth"] = step.depth;
  entry["inputs"] = inputs_of(step);
  entry["outputs"] = outputs_of(step);
  entry["declined"] = Json::array();
  for (const tenon_refusal* refusal : refusals_of(step)) {
    Json& declined = entry["declined"].emplace_back();
    declined["backend"] = refusal->backend;
    declined["reason"] = refusal->reason;
  }
  return entry;
}

Json model_json(const Model& model) {
  Json json;
  json["inputs"] = ports_json(model.inputs());
  json["outputs"] = ports_json(model.outputs());
  json["metadata"] = Json::object();
  for (const tenon_property& entry : model.metadata()) json["metadata"][entry.key] = entry.value;
  json["steps"] = Json::array();
  json["shape_steps"] = Json::array();
  for (const tenon_step* step : model.steps()) {
    json[step->at_resize != 0 ? "shape_steps" : "steps"].push_back(step_json(*step));
  }
  return json;
}

/// "float32 [batch, 3, ?, ?]"
std::string type_text(const tenon_port& port) {
  std::vector<std::string> dims;
  if (port.rank == TENON_UNKNOWN) dims.emplace_back("...");
  for (const Json& dim : shape_json(port)) {
    dims.push_back(dim.is_string() ? dim.get<std::string>() : dim.is_null() ? "?" : dim.dump());
  }
  return fmt::format("{} [{}]", tenon_dtype_name(port.dtype), join(dims, ", "));
}

void print_ports(std::string_view kind, const std::vector<tenon_port>& ports) {
  for (const tenon_port& port : ports) {
    fmt::print("{:<7}{}: {}\n", kind, printable(port.name), printable(type_text(port)));
  }
}

void print_steps(const Model& model, bool at_resize, std::string_view title) {
  Table table({"op", "backend", "kernel", "algorithm", "format", "dtype", "shape", "name"});
  std::map<std::string_view, size_t> by_backend;
  for (const tenon_step* step : model.steps()) {
    if ((step->at_resize != 0) != at_resize) continue;
    ++by_backend[step->backend];
    const std::string indent(2 * static_cast<size_t>(step->depth), ' ');
    const bool is_rewritten =
        step->sources[0] != '\0' && std::string_view(step->sources) != step->op;
    const std::string sources = is_rewritten ? fmt::format(" ({})", step->sources) : "";
    table.add_row({indent + step->op, step->backend, step->kernel, step->algorithm, step->format,
                   tenon_dtype_name(step->dtype), step->shape, step->name + sources});
    for (const tenon_refusal* refusal : refusals_of(*step)) {
      table.add_note(fmt::format("{} declined: {}", refusal->backend, refusal->reason));
    }
  }
  if (by_backend.empty()) return;
  std::vector<std::string> counts;
  counts.reserve(by_backend.size());
  for (const auto& [name, count] : by_backend)
    counts.push_back(fmt::format("{} on {}", count, name));
  fmt::print("\n{}: {}\n", title, printable(join(counts, ", ")));
  table.print();
}

/// A quoted DOT string of several lines, in which every character stands for itself.
std::string dot_label(std::initializer_list<std::string_view> lines) {
  std::vector<std::string> escaped;
  for (const std::string_view line : lines) {
    std::string& text = escaped.emplace_back();
    for (const char letter : printable(line)) {
      if (letter == '"' || letter == '\\') text += '\\';
      text += letter;
      if (letter == '&') text += "amp;";
    }
  }
  return fmt::format(R"("{}")", join(escaped, "\\n"));
}

void print_dot(const Model& model) {
  std::map<std::string_view, size_t> producers;
  size_t count = 0;
  const auto add_node = [&](const std::string& label, std::string_view style,
                            std::span<const char* const> reads,
                            std::span<const char* const> writes) {
    fmt::print("  n{} [label={}, {}];\n", count, label, style);
    for (const std::string_view name : reads) {
      const auto found = producers.find(name);
      if (found != producers.end() && !name.empty()) {
        fmt::print("  n{} -> n{};\n", found->second, count);
      }
    }
    for (const char* name : writes) producers[name] = count;
    ++count;
  };

  fmt::print("digraph model {{\n");
  for (const tenon_port& port : model.inputs()) {
    add_node(dot_label({port.name, type_text(port)}), "shape=oval", {}, {&port.name, 1});
  }
  for (const tenon_step* step : model.steps()) {
    const std::string who = fmt::format("{} on {}", step->op, step->backend);
    const std::string what = fmt::format("{} {}", step->format, step->shape);
    const char* style = step->at_resize != 0 ? "shape=box, style=dashed" : "shape=box";
    add_node(dot_label({step->name, who, what}), style, inputs_of(*step), outputs_of(*step));
  }
  for (const tenon_port& port : model.outputs()) {
    add_node(dot_label({port.name, type_text(port)}), "shape=oval", {&port.name, 1}, {});
  }
  fmt::print("}}\n");
}

int explain(const Arguments& arguments) {
  if (arguments.has("json") && arguments.has("dot")) wrong_call("give --json or --dot, not both");
  const Model model(arguments.operands()[0], model_options(arguments));
  // Planning can fail, and should do so before anything is printed.
  model.steps();
  if (arguments.has("json")) {
    print_json(model_json(model));
  } else if (arguments.has("dot")) {
    print_dot(model);
  } else {
    print_ports("input", model.inputs());
    print_ports("output", model.outputs());
    print_steps(model, false, "Steps of a run");
    print_steps(model, true, "Shape arithmetic, done once for each set of shapes");
  }
  return exit_success;
}

}  // namespace

Command explain_command() {
  const FlagGroup forms{"Output",
                        {
                            {"json", nullptr, "print JSON"},
                            {"dot", nullptr, "print a Graphviz graph"},
                        }};
  return {"explain",
          "MODEL",
          "Show which backend runs each step, and why others declined",
          {forms, model_flags()},
          explain};
}

}  // namespace tenon::cli
