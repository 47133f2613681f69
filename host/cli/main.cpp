// The `tenon` program: picks a command, and turns its failure into a message and an exit status.
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "cli/commands/commands.hpp"
#include "cli/failure.hpp"
#include "cli/output.hpp"

namespace tenon::cli {
namespace {

std::string overview(const std::vector<Command>& commands) {
  std::string text = "Usage: tenon COMMAND [OPTION]...\nRuns trained neural networks.\n\n";
  for (const Command& command : commands) {
    text += fmt::format("  {:<14}{}\n", command.name, command.summary);
  }
  return text +
         "\n`tenon COMMAND --help` lists a command's options. `tenon --version` prints the "
         "version.\n";
}

int run_or_explain(const Command& command, const std::vector<std::string>& words) {
  try {
    const Arguments arguments(command, words);
    if (!arguments.has("help")) return command.run(arguments);
  } catch (const Error& error) {
    if (error.status() != TENON_ERROR_INVALID_ARGUMENT) throw;
    wrong_call("{}\n`tenon {} --help` lists the options.", error.what(), command.name);
  }
  fmt::print("{}", help_text(command));
  return exit_success;
}

int dispatch(const std::vector<std::string>& words) {
  const std::vector<Command> commands = {
      run_command(),          bench_command(),     verify_command(),   explain_command(),
      diff_command(),         convert_command(),   quantize_command(), plugins_command(),
      check_plugin_command(), new_plugin_command()};
  if (words.empty()) wrong_call("missing COMMAND\n{}", overview(commands));
  const std::string& name = words[0];
  if (name == "--help" || name == "-h" || name == "help") {
    fmt::print("{}", overview(commands));
    return exit_success;
  }
  if (name == "--version") {
    fmt::print("tenon {}\n", tenon_version());
    return exit_success;
  }
  for (const Command& command : commands) {
    if (name == command.name) return run_or_explain(command, {words.begin() + 1, words.end()});
  }
  wrong_call("there is no command \"{}\"\n{}", name, overview(commands));
}

}  // namespace
}  // namespace tenon::cli

int main(int argc, char** argv) {
  using namespace tenon::cli;
  try {
    const int status = dispatch({argv + 1, argv + argc});
    if (std::fflush(stdout) == 0) return status;
    notice(fmt::format("cannot write the results: {}", std::strerror(errno)));
  } catch (const tenon::Error& error) {
    notice(error.what());
    if (error.status() == TENON_ERROR_INVALID_ARGUMENT) return exit_wrong_call;
  } catch (const std::bad_alloc&) {
    notice("out of memory");
  } catch (const std::exception& error) {
    notice(error.what());
  }
  return exit_failure;
}
