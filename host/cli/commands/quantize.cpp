// `tenon quantize`: saves a float model as a quantised .tenon file, and reports what that cost.
#include <tenon/quantize.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <filesystem>

#include "cli/commands/commands.hpp"
#include "cli/failure.hpp"
#include "cli/image_input.hpp"
#include "cli/inputs.hpp"
#include "cli/model_flags.hpp"
#include "cli/output.hpp"
#include "cli/samples.hpp"
#include "cli/text.hpp"

namespace tenon::cli {
namespace {

/// A bar on a terminal, and otherwise one line at the end.
int show_stage(void* /*user_data*/, const char* stage, size_t done, size_t total) {
  if (!show_progress(stage, done, total) && done == total) {
    notice(fmt::format("{}: {} done", stage, total));
  }
  return 0;
}

void refuse_idle_flags(const Arguments& arguments) {
  const std::string mode = arguments.text("mode").value_or("static");
  const auto require = [&](const char* flag, bool is_met, const char* need) {
    if (arguments.has(flag) && !is_met) wrong_call("--{} needs {}", flag, need);
  };
  require("calibration", mode == "static", "--mode static");
  require("percentile", arguments.text("calibration") == "percentile", "--calibration percentile");
  require("block-size", mode == "weights-int4", "--mode weights-int4");
  require("round-inputs", mode.starts_with("weights"), "--mode weights-int8 or weights-int4");
  require("samples", arguments.has("data"), "--data");
  if (mode == "static" && !arguments.has("data")) {
    wrong_call("missing --data DIR to calibrate with; --mode dynamic needs none");
  }
}

void apply_settings(tenon_quantizer* quantizer, const Arguments& arguments) {
  for (const char* key :
       {"mode", "calibration", "percentile", "block-size", "keep", "keep-worst"}) {
    for (const std::string& value : arguments.texts(key)) {
      check(tenon_quantizer_set(quantizer, key, value.c_str()));
    }
  }
  if (arguments.has("round-inputs")) check(tenon_quantizer_set(quantizer, "round-inputs", "true"));
  check(tenon_quantizer_set_progress(quantizer, show_stage, nullptr));
}

void add_samples(tenon_quantizer* quantizer, const Model& model, const Arguments& arguments) {
  const std::vector<tenon_port> ports = model.inputs();
  std::vector<SampleFiles> samples;
  for (const std::string& folder : arguments.texts("data")) {
    std::ranges::move(find_samples(folder, ports), std::back_inserter(samples));
  }
  const auto wanted = static_cast<size_t>(arguments.integer("samples", 1).value_or(INT64_MAX));
  const size_t count = std::min(wanted, samples.size());
  Session checker(model);
  for (size_t sample = 0; sample < count; ++sample) {
    const SampleFiles& files = samples[sample * samples.size() / count];
    for (size_t i = 0; i < ports.size(); ++i) {
      const Array array = read_input(files[i], ports[i], arguments);
      const void* elements = array.bytes().data();
      concerning(files[i],
                 [&] { checker.set_input(ports[i].name, array.dtype(), elements, array.dims()); });
      check(tenon_quantizer_set_input(quantizer, sample, ports[i].name, array.dtype(),
                                      array.dims().size(), array.dims().data(), elements));
    }
    show_stage(nullptr, "reading samples", sample + 1, count);
  }
}

std::string percent_text(const Json& error) {
  return error.is_null() ? "-" : fmt::format("{:.2f}%", 100 * error.get<double>());
}

void print_losses(const Json& report, const std::string& target) {
  Table table({"layer", "op", "weight", "stored as", ">float KiB", ">KiB", ">weight error",
               ">result error"});
  const auto kib = [](const Json& bytes) {
    return fmt::format("{:.1f}", bytes.get<double>() / 1024);
  };
  double saved = 0;
  for (const Json& layer : report["layers"]) {
    table.add_row({layer["name"].get<std::string>(), layer["op"].get<std::string>(),
                   shape_text(layer["shape"].get<std::vector<int64_t>>()),
                   layer["dtype"].get<std::string>(), kib(layer["float_bytes"]),
                   kib(layer["bytes"]), percent_text(layer["weight_error"]),
                   percent_text(layer["error"])});
    saved += layer["float_bytes"].get<double>() - layer["bytes"].get<double>();
  }
  table.print();
  fmt::print("\n");
  for (const Json& output : report["outputs"]) {
    fmt::print("error of output {}: {}\n", printable(output["name"].get<std::string>()),
               percent_text(output["error"]));
  }
  fmt::print("{}: {}; the layers above save {}\n", printable(target),
             size_text(report["file_bytes"].get<double>()), size_text(saved));
}

int quantize_model(const Arguments& arguments) {
  const std::string& source = arguments.operands()[0];
  const std::optional<std::string> target = arguments.text("output");
  if (!target) wrong_call("missing --output FILE, the .tenon file to write");
  tenon_quantizer* made = nullptr;
  check(tenon_quantizer_create(&made));
  const Handle<tenon_quantizer> quantizer(made, tenon_quantizer_destroy);
  apply_settings(made, arguments);
  refuse_idle_flags(arguments);
  const Options options = model_options(arguments);
  if (arguments.has("data")) add_samples(made, Model(source, options), arguments);

  const char* text = nullptr;
  check(tenon_quantizer_run(made, source.c_str(), target->c_str(), options.get(), &text));
  Json report = Json::parse(text);
  report["file_bytes"] = std::filesystem::file_size(*target);
  if (arguments.has("json")) {
    print_json(report);
  } else {
    print_losses(report, *target);
  }
  return exit_success;
}

}  // namespace

Command quantize_command() {
  const FlagGroup quantising{
      "Quantising",
      {
          {"output,o", "FILE", "the .tenon file to write"},
          {"mode", "MODE", "static (the default), dynamic, weights-int8 or weights-int4"},
          {"data", "DIR", "samples: pictures, .npy or .pb files, or a folder for each", true},
          {"samples", "N", "use only this many, spread evenly"},
          {"calibration", "METHOD", "mse (the default), minmax or percentile"},
          {"percentile", "P", "the default is 99.999"},
          {"block-size", "N", "int4 weights that share a scale; the default is 32"},
          {"round-inputs", nullptr, "let weight-only products round their inputs to 8 bits"},
          {"keep", "NAME", "leave a layer in float; * and ? match as in a shell", true},
          {"keep-worst", "N", "leave the N layers of the largest error in float"},
          {"json", nullptr, "print the report as JSON"},
      }};
  FlagGroup loading = model_flags();
  std::erase_if(loading.flags, [](const Flag& flag) {
    const std::string_view name = flag.name;
    return name == "precision" || name == "tune" || name == "resident" || name == "carry";
  });
  return {"quantize",
          "MODEL",
          "Save a model as a .tenon file of 8 or 4 bits",
          {quantising, image_flags(), loading},
          quantize_model};
}

}  // namespace tenon::cli
