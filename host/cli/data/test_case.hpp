// A model with inputs and the outputs that are expected of it, and its ONNX test-case folder.
#pragma once

#include <filesystem>

#include "cli/data/array.hpp"

namespace tenon::cli {

/// A float passes within absolute + relative * |expected| + of_rms * the root mean square of its
/// expected tensor, and an integer within `absolute`.
struct Tolerance {
  double relative = 1e-3;
  double absolute = 1e-5;
  double of_rms = 0;
  double max_mismatch = 0;  // the share of elements that may lie outside
};

struct DataSet {
  enum class Expect : uint8_t { outputs, refusal, anything };

  std::string name;
  std::vector<Array> inputs;
  std::vector<Array> outputs;
  Expect expect = Expect::outputs;
  /// Results that have passed before, so that the same bits need not be judged again.
  std::vector<Array> accepted;
};

/// "test_data_set_3"
std::string data_set_name(size_t number);

struct TestCase {
  Model load(Options options) const;

  std::string model_path;          // if it is a file
  std::string model_bytes;         // if it is not
  std::vector<std::string> hints;  // values of the `shape` option
  std::vector<DataSet> data_sets;
  Tolerance tolerance;
};

/// A folder of cases stands for those cases.
std::vector<std::filesystem::path> list_cases(const std::vector<std::string>& folders);
TestCase read_case(const std::filesystem::path& folder);
/// For a case whose model is bytes. Replaces the case that the folder may hold.
void write_case(const TestCase& test, const std::filesystem::path& folder);

/// Runs a data set, and throws unless it goes as expected; TENON_ERROR_INTERNAL is never expected.
/// Returns the largest share of its tolerance that an element has used.
double check_data_set(Session& session, const DataSet& data, const Tolerance& tolerance);

}  // namespace tenon::cli
