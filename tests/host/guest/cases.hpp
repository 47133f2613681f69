// Reads the models and inputs that tests/support/guest_cases.py writes, and runs them.
#pragma once

#include <tenon/tenon.hpp>

#include <bit>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <string>
#include <vector>

namespace tenon::test {

using Inputs = std::map<std::string, std::shared_ptr<const tenon_tensor>>;
/// The dimensions and elements of some outputs. Each is a double's bits, so that NaN equals NaN.
using Results = std::vector<uint64_t>;

inline void append(Results& results, const Tensor& tensor) {
  const auto add = [&](double number) { results.push_back(std::bit_cast<uint64_t>(number)); };
  for (const int64_t dim : tensor.dims()) add(static_cast<double>(dim));
  for (int64_t i = 0; i < tensor.count(); ++i) add(tensor.read<double>(static_cast<size_t>(i)));
}

inline void bind(Session& session, const Inputs& inputs) {
  for (const auto& [name, tensor] : inputs) {
    session.set_input(name.c_str(), tensor->dtype, tensor->memory, Tensor(*tensor).dims());
  }
}

inline void append_outputs(Results& results, Session& session) {
  for (size_t i = 0; tenon_session_output(session.get(), i) != nullptr; ++i) {
    append(results, session.output(i));
  }
}

struct Case {
  /// In the folder that TENON_CASES names.
  explicit Case(std::string case_name) : name(std::move(case_name)) {
    const char* all = std::getenv("TENON_CASES");
    const std::filesystem::path folder = std::filesystem::path(all != nullptr ? all : ".") / name;
    path = folder / "model";
    std::ifstream lines(folder / "options");
    for (std::string key, value; lines >> key >> value;) settings[key] = value;
    while (std::filesystem::exists(folder / std::to_string(runs.size()))) {
      const std::filesystem::directory_iterator files(folder / std::to_string(runs.size()));
      Inputs& inputs = runs.emplace_back();
      for (const std::filesystem::directory_entry& file : files) {
        std::ifstream bytes(file.path(), std::ios::binary);
        inputs[file.path().filename()] =
            parse_onnx_tensor(std::string(std::istreambuf_iterator(bytes), {}));
      }
    }
    if (runs.empty()) sdk::fail(TENON_ERROR_FILE, folder.string(), " holds no runs");
  }

  Options options(size_t threads) const {
    Options result;
    for (const auto& [key, value] : settings) result.set(key, value);
    result.set("threads", std::to_string(threads));
    return result;
  }

  Model load(size_t threads) const { return Model(path, options(threads)); }

  /// Of all its runs in turn, from a fresh state.
  Results results(Session& session) const {
    Results all;
    session.reset_state();
    for (const Inputs& inputs : runs) {
      bind(session, inputs);
      session.run();
      append_outputs(all, session);
    }
    return all;
  }

  Results results(const Model& model) const {
    Session session(model);
    return results(session);
  }

  std::string name;
  std::string path;
  std::map<std::string, std::string> settings;
  std::vector<Inputs> runs;
};

inline std::vector<Case> all_cases() {
  std::vector<Case> cases;
  for (const char* name : {"convolutions", "lengths", "control", "decoder", "ring", "extremes",
                           "tflite", "prepared"}) {
    cases.emplace_back(name);
  }
  return cases;
}

}  // namespace tenon::test
