// Reads, writes and judges test cases.
#include "cli/data/test_case.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "cli/data/files.hpp"
#include "cli/data/onnx_writer.hpp"
#include "cli/failure.hpp"
#include "cli/inputs.hpp"
#include "cli/output.hpp"

namespace tenon::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view data_set_prefix = "test_data_set_";
/// By DataSet::Expect.
constexpr std::array<std::string_view, 3> expectations = {"outputs", "refusal", "anything"};

/// In order of name, without hidden ones; none if `folder` cannot be listed.
std::vector<fs::path> subfolders(const fs::path& folder, std::string_view prefix) {
  std::vector<fs::path> found;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (entry.is_directory(ignored) && name.starts_with(prefix) && !name.starts_with('.')) {
      found.push_back(entry.path());
    }
  }
  std::sort(found.begin(), found.end());
  return found;
}

/// In order of number, since a state may be carried from each to the next.
std::vector<fs::path> data_set_folders(const fs::path& folder) {
  std::vector<fs::path> found = subfolders(folder, data_set_prefix);
  std::ranges::stable_sort(found, {}, [](const fs::path& path) { return path.native().size(); });
  return found;
}

std::optional<fs::path> find_model(const fs::path& folder) {
  for (const char* name : {"model.onnx", "model.tflite", "model.tenon"}) {
    if (cli::exists(folder / name)) return folder / name;
  }
  return std::nullopt;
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

void write_tensors(const fs::path& folder, std::string_view prefix, std::span<const Array> arrays) {
  for (size_t i = 0; i < arrays.size(); ++i) {
    write_file(folder / fmt::format("{}_{}.pb", prefix, i), {onnx_tensor(arrays[i])});
  }
}

void apply_data_json(const Json& data, TestCase& test) {
  Tolerance& tolerance = test.tolerance;
  tolerance.relative = data.value("rtol", tolerance.relative);
  tolerance.absolute = data.value("atol", tolerance.absolute);
  tolerance.of_rms = data.value("rms_tol", tolerance.of_rms);
  tolerance.max_mismatch = data.value("max_mismatch", tolerance.max_mismatch);
  test.hints = data.value("shapes", test.hints);
  for (DataSet& set : test.data_sets) {
    const std::string word = data.value("expect", Json::object()).value(set.name, "outputs");
    const auto* const found = std::ranges::find(expectations, word);
    if (found == expectations.end()) bad_input(R"(data.json: "{}" cannot be expected)", word);
    set.expect = static_cast<DataSet::Expect>(found - expectations.begin());
  }
}

/// Of the finite elements.
Number root_mean_square(const Array& array) {
  const size_t count = array.count();
  Number sum = 0;
  for (size_t i = 0; i < count; ++i) {
    if (const Number value = array.get(i); std::isfinite(value)) sum += value * value;
  }
  return std::sqrt(sum / static_cast<Number>(count));
}

/// Over 1 if the two are not close.
Number share_of_tolerance(Number actual, Number expected, Number relative, Number absolute) {
  if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return 0;
  if (!std::isfinite(actual) || !std::isfinite(expected)) return INFINITY;
  const Number allowed = absolute + relative * std::abs(expected);
  return allowed > 0 ? std::abs(actual - expected) / allowed : INFINITY;
}

double check_output(const Array& actual, const Array& expected, const Tolerance& tolerance) {
  if (actual.type_text() != expected.type_text()) {
    bad_input("is {}, but {} was expected", actual.type_text(), expected.type_text());
  }
  if (actual == expected) return 0;
  // A large index or count that is nearly right is wrong.
  const bool is_float = sdk::is_float(expected.dtype());
  const double relative = is_float ? tolerance.relative : 0;
  Number absolute = tolerance.absolute;
  if (is_float && tolerance.of_rms > 0) absolute += tolerance.of_rms * root_mean_square(expected);
  const size_t count = expected.count();
  size_t mismatches = 0;
  size_t first = 0;
  Number worst = 0;
  for (size_t i = 0; i < count; ++i) {
    const Number share = share_of_tolerance(actual.get(i), expected.get(i), relative, absolute);
    if (share <= 1) {
      worst = std::max(worst, share);
    } else if (mismatches++ == 0) {
      first = i;
    }
  }
  const double allowed = std::max(tolerance.max_mismatch, 0.0) * static_cast<double>(count);
  if (static_cast<double>(mismatches) > allowed) {
    bad_input(
        "{} of {} elements differ (rtol {}, atol {:.3g}); element {} is {}, but {} was expected",
        mismatches, count, relative, static_cast<double>(absolute), first,
        actual.element_text(first), expected.element_text(first));
  }
  return static_cast<double>(worst);
}

double check_outputs(Session& session, const DataSet& data, const Tolerance& tolerance) {
  const std::vector<Array>& expected = data.outputs;
  const std::vector<Array> outputs = read_outputs(session);
  if (outputs == data.accepted) return 0;
  if (outputs.size() != expected.size()) {
    bad_input("the model has {} outputs, but {} were given", outputs.size(), expected.size());
  }
  const std::vector<tenon_port> ports = session.model().outputs();
  double worst = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto compare = [&] { return check_output(outputs[i], expected[i], tolerance); };
    worst =
        std::max(worst, concerning(fmt::format(R"(output {} ("{}"))", i, ports[i].name), compare));
  }
  return worst;
}

}  // namespace

std::string data_set_name(size_t number) {
  return fmt::format("{}{}", data_set_prefix, number);
}

Model TestCase::load(Options options) const {
  for (const std::string& hint : hints) options.set("shape", hint);
  if (!model_path.empty()) return Model(model_path, options);
  return Model(std::as_bytes(std::span(model_bytes)), options);
}

std::vector<fs::path> list_cases(const std::vector<std::string>& folders) {
  std::vector<fs::path> cases;
  for (const std::string& outer : folders) {
    const std::vector<fs::path> inner = subfolders(outer, "");
    const auto is_case = [](const fs::path& folder) { return find_model(folder).has_value(); };
    if (!is_case(outer) && std::any_of(inner.begin(), inner.end(), is_case)) {
      cases.insert(cases.end(), inner.begin(), inner.end());
    } else {
      cases.emplace_back(outer);
    }
  }
  return cases;
}

TestCase read_case(const fs::path& folder) {
  if (!fs::is_directory(folder)) bad_input("there is no such folder");
  const std::optional<fs::path> model = find_model(folder);
  if (!model) bad_input("the folder has no model.onnx, model.tflite or model.tenon");
  TestCase test{.model_path = *model};
  for (const fs::path& path : data_set_folders(folder)) {
    const std::string name = path.filename();
    test.data_sets.push_back(concerning(name, [&] {
      return DataSet{name, read_tensors(path, "input"), read_tensors(path, "output")};
    }));
  }
  if (test.data_sets.empty()) bad_input("the folder has no test_data_set_0");
  try {
    const fs::path path = folder / "data.json";
    if (cli::exists(path)) apply_data_json(Json::parse(read_file(path)), test);
  } catch (const Json::exception& error) {
    bad_input("data.json: {}", error.what());
  }
  return test;
}

void write_case(const TestCase& test, const fs::path& folder) {
  make_folder(folder);
  for (const fs::path& stale : data_set_folders(folder)) fs::remove_all(stale);
  write_file(folder / "model.onnx", {test.model_bytes});
  Json data;
  data["rtol"] = test.tolerance.relative;
  data["atol"] = test.tolerance.absolute;
  data["rms_tol"] = test.tolerance.of_rms;
  data["max_mismatch"] = test.tolerance.max_mismatch;
  data["shapes"] = test.hints;
  for (const DataSet& set : test.data_sets) {
    make_folder(folder / set.name);
    write_tensors(folder / set.name, "input", set.inputs);
    write_tensors(folder / set.name, "output", set.outputs);
    data["expect"][set.name] = expectations.at(static_cast<size_t>(set.expect));
  }
  write_file(folder / "data.json", {data.dump(2), "\n"});
}

double check_data_set(Session& session, const DataSet& data, const Tolerance& tolerance) {
  bind_inputs(session, data.inputs);
  try {
    session.run();
  } catch (const Error& error) {
    if (data.expect == DataSet::Expect::outputs || error.status() == TENON_ERROR_INTERNAL) throw;
    return 0;
  }
  if (data.expect == DataSet::Expect::refusal) {
    bad_input("the inputs are invalid and must be refused, but the run succeeded");
  }
  return data.expect == DataSet::Expect::outputs ? check_outputs(session, data, tolerance) : 0;
}

}  // namespace tenon::cli
