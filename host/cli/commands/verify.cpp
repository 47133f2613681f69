// `tenon verify`: runs folders that are laid out as ONNX backend tests, and checks their outputs.
#include <cstdio>

#include "cli/commands/commands.hpp"
#include "cli/data/test_case.hpp"
#include "cli/failure.hpp"
#include "cli/model_flags.hpp"
#include "cli/text.hpp"

namespace tenon::cli {
namespace {

void check_case(const std::filesystem::path& folder, const Arguments& arguments) {
  const TestCase test = read_case(folder);
  Tolerance tolerance = test.tolerance;
  tolerance.relative = arguments.real("rtol").value_or(tolerance.relative);
  tolerance.absolute = arguments.real("atol").value_or(tolerance.absolute);
  Session session(test.load(model_options(arguments)));
  for (const DataSet& data : test.data_sets) {
    if (!arguments.has("carry")) session.reset_state();
    concerning(data.name, [&] { check_data_set(session, data, tolerance); });
  }
}

int verify(const Arguments& arguments) {
  // A malformed flag is a wrong call, not a failure of every case.
  model_options(arguments);
  for (const char* flag : {"rtol", "atol"}) arguments.real(flag);
  const std::vector<std::filesystem::path> cases = list_cases(arguments.operands());
  size_t failed = 0;
  for (const std::filesystem::path& folder : cases) {
    try {
      check_case(folder, arguments);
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
