// `tenon verify`: runs folders that are laid out as ONNX backend tests, and checks their outputs.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>

#include "cli/commands/commands.hpp"
#include "cli/data/files.hpp"
#include "cli/failure.hpp"
#include "cli/inputs.hpp"
#include "cli/model_flags.hpp"
#include "cli/output.hpp"
#include "cli/text.hpp"

namespace tenon::cli {
namespace {

namespace fs = std::filesystem;

struct Tolerance {
  double relative = 1e-3;
  double absolute = 1e-5;
  double max_mismatch = 0;  // the share of elements that may lie outside the other two
};

/// From the flags, else from the case's data.json, else the default.
Tolerance find_tolerance(const fs::path& folder, const Arguments& arguments) {
  Tolerance tolerance;
  const fs::path path = folder / "data.json";
  try {
    const Json data = cli::exists(path) ? Json::parse(read_file(path)) : Json::object();
    tolerance.relative = arguments.real("rtol").value_or(data.value("rtol", tolerance.relative));
    tolerance.absolute = arguments.real("atol").value_or(data.value("atol", tolerance.absolute));
    tolerance.max_mismatch = data.value("max_mismatch", tolerance.max_mismatch);
  } catch (const Json::exception& error) {
    bad_input("data.json: {}", error.what());
  }
  return tolerance;
}

bool is_close(Number actual, Number expected, double relative, double absolute) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;
  return std::abs(actual - expected) <= absolute + relative * std::abs(expected);
}

void check_output(const Array& actual, const Array& expected, const Tolerance& tolerance) {
  if (actual.type_text() != expected.type_text()) {
    bad_input("is {}, but {} was expected", actual.type_text(), expected.type_text());
  }
  // A large index or count that is nearly right is wrong.
  const double relative = sdk::is_float(expected.dtype()) ? tolerance.relative : 0;
  const size_t count = expected.count();
  size_t mismatches = 0;
  size_t first = 0;
  for (size_t i = 0; i < count; ++i) {
    if (is_close(actual.get(i), expected.get(i), relative, tolerance.absolute)) continue;
    if (mismatches == 0) first = i;
    ++mismatches;
  }
  const double allowed = std::max(tolerance.max_mismatch, 0.0) * static_cast<double>(count);
  if (static_cast<double>(mismatches) > allowed) {
    bad_input("{} of {} elements differ (rtol {}, atol {}); element {} is {}, but {} was expected",
              mismatches, count, relative, tolerance.absolute, first, actual.element_text(first),
              expected.element_text(first));
  }
}

/// PREFIX_0.pb, PREFIX_1.pb and so on.
std::vector<Array> read_tensors(const fs::path& folder, std::string_view prefix) {
  std::vector<Array> arrays;
  while (true) {
    const std::string name = fmt::format("{}_{}.pb", prefix, arrays.size());
    if (!cli::exists(folder / name)) return arrays;
    const std::string bytes = read_file(folder / name);
    arrays.push_back(concerning(name, [&] { return Array(*parse_onnx_tensor(bytes)); }));
  }
}

void check_data_set(Session& session, const fs::path& folder, const Tolerance& tolerance) {
  const std::vector<Array> inputs = read_tensors(folder, "input");
  const std::vector<Array> expected = read_tensors(folder, "output");
  bind_inputs(session, inputs);
  session.run();
  const std::vector<Array> outputs = read_outputs(session);
  if (outputs.size() != expected.size()) {
    bad_input("the model has {} outputs, but {} were given", outputs.size(), expected.size());
  }
  const std::vector<tenon_port> ports = session.model().outputs();
  for (size_t i = 0; i < outputs.size(); ++i) {
    concerning(fmt::format(R"(output {} ("{}"))", i, ports[i].name),
               [&] { check_output(outputs[i], expected[i], tolerance); });
  }
}

/// In order of name; none if `folder` cannot be listed.
std::vector<fs::path> subfolders(const fs::path& folder, std::string_view prefix) {
  std::vector<fs::path> found;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.is_directory(ignored) && entry.path().filename().string().starts_with(prefix)) {
      found.push_back(entry.path());
    }
  }
  std::sort(found.begin(), found.end());
  return found;
}

std::optional<fs::path> find_model(const fs::path& folder) {
  for (const char* name : {"model.onnx", "model.tflite", "model.tenon"}) {
    if (cli::exists(folder / name)) return folder / name;
  }
  return std::nullopt;
}

void check_case(const fs::path& folder, const Options& options, const Arguments& arguments) {
  if (!fs::is_directory(folder)) bad_input("there is no such folder");
  const std::optional<fs::path> model = find_model(folder);
  if (!model) bad_input("the folder has no model.onnx");
  const std::vector<fs::path> data_sets = subfolders(folder, "test_data_set_");
  if (data_sets.empty()) bad_input("the folder has no test_data_set_0");
  const Tolerance tolerance = find_tolerance(folder, arguments);
  Session session(Model(model->string(), options));
  for (const fs::path& data_set : data_sets) {
    concerning(data_set.filename().string(), [&] { check_data_set(session, data_set, tolerance); });
  }
}

/// A folder of cases stands for those cases.
std::vector<fs::path> list_cases(const std::vector<std::string>& operands) {
  std::vector<fs::path> cases;
  for (const std::string& operand : operands) {
    const std::vector<fs::path> inner = subfolders(operand, "");
    const auto is_case = [](const fs::path& folder) { return find_model(folder).has_value(); };
    if (!is_case(operand) && std::any_of(inner.begin(), inner.end(), is_case)) {
      cases.insert(cases.end(), inner.begin(), inner.end());
    } else {
      cases.emplace_back(operand);
    }
  }
  return cases;
}

int verify(const Arguments& arguments) {
  const Options options = model_options(arguments);
  // A malformed flag is a wrong call, not a failure of every case.
  for (const char* flag : {"rtol", "atol"}) arguments.real(flag);
  const std::vector<fs::path> cases = list_cases(arguments.operands());
  size_t failed = 0;
  for (const fs::path& folder : cases) {
    try {
      check_case(folder, options, arguments);
      fmt::print("PASS {}\n", printable(folder.string()));
    } catch (const std::exception& error) {
      fmt::print("FAIL {}: {}\n", printable(folder.string()),
                 printable(join(split(error.what(), '\n'), " ")));
      ++failed;
    }
    std::fflush(stdout);
  }
  fmt::print("{} passed, {} failed\n", cases.size() - failed, failed);
  return failed == 0 ? exit_success : exit_failure;
}

}  // namespace

Command verify_command() {
  const FlagGroup tolerances{"Tolerances (these override a case's data.json)",
                             {
                                 {"rtol", "X", "relative, for floats; the default is 1e-3"},
                                 {"atol", "X", "absolute; the default is 1e-5"},
                             }};
  return {"verify",
          "CASE_DIR...",
          "Check models against the outputs in ONNX test-case folders",
          {tolerances, model_flags()},
          verify};
}

}  // namespace tenon::cli
