// `tenon convert`: saves a model as a .tenon file.
#include <filesystem>

#include "cli/commands/commands.hpp"
#include "cli/failure.hpp"
#include "cli/model_flags.hpp"
#include "cli/text.hpp"

namespace tenon::cli {
namespace {

int convert_model(const Arguments& arguments) {
  const std::optional<std::string> target = arguments.text("output");
  if (!target) wrong_call("missing --output FILE, the .tenon file to write");
  const bool prepare = arguments.has("prepare");
  for (const char* flag : {"precision", "tune"}) {
    if (!arguments.has(flag) || prepare) continue;
    wrong_call("--{} bears only on what --prepare adds; the graph is saved as it is", flag);
  }
  convert(arguments.operands()[0], *target, model_options(arguments), prepare);
  const auto bytes = static_cast<double>(std::filesystem::file_size(*target));
  fmt::print("{}: {}\n", printable(*target), size_text(bytes));
  return exit_success;
}

}  // namespace

Command convert_command() {
  const FlagGroup file{"The file",
                       {
                           {"output,o", "FILE", "the .tenon file to write"},
                           {"prepare", nullptr,
                            "add packed weights, tuning choices and GPU binaries for this machine"},
                       }};
  return {"convert",
          "MODEL",
          "Save a model as a .tenon file, which loads quickly",
          {file, model_flags()},
          convert_model};
}

}  // namespace tenon::cli
