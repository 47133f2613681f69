// `tenon new-plugin`: writes a plugin's project from the templates in cli/new_plugin.
#include <boost/algorithm/string/replace.hpp>

#include <algorithm>
#include <filesystem>

#include "cli/commands/commands.hpp"
#include "cli/data/files.hpp"
#include "cli/failure.hpp"

namespace tenon::cli {

/// The build generates this.
std::string_view embedded_file(std::string_view path);

namespace {

/// The name becomes part of a target, a file name, a string literal and the keys of options.
void check_plugin_name(const std::string& name) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  const auto is_allowed = [&](char c) {
    return is_letter(c) || (c >= '0' && c <= '9') || c == '_' || c == '-';
  };
  if (!is_letter(name[0]) || !std::all_of(name.begin(), name.end(), is_allowed)) {
    wrong_call("the name \"{}\" must be a letter, then letters, digits, _ and -", name);
  }
  for (const char* taken : {"core", "cpu", "reference", "bolt", "opencl", "cuda"}) {
    if (name == taken) wrong_call("\"{}\" is the name of one of Tenon's own backends", name);
  }
}

int write_project(const Arguments& arguments) {
  const std::string& name = arguments.operands()[0];
  check_plugin_name(name);
  const std::string folder = arguments.text("output").value_or(name);
  std::error_code failure;
  if (exists(folder) && !(std::filesystem::is_directory(folder, failure) &&
                          std::filesystem::is_empty(folder, failure))) {
    bad_input("\"{}\" exists and is not an empty folder; name another with --output", folder);
  }
  make_folder(folder);
  for (const char* file : {"CMakeLists.txt", "plugin.cpp", "README.md"}) {
    const std::string text(embedded_file(fmt::format("new_plugin/{}.in", file)));
    write_file(folder + "/" + file, {boost::algorithm::replace_all_copy(text, "@NAME@", name)});
  }
  fmt::print(
      "Wrote {0}. In that folder:\n"
      "  cmake -S . -B build && cmake --build build\n"
      "  tenon check-plugin build/libtenon_{1}.so\n",
      folder, name);
  return exit_success;
}

}  // namespace

Command new_plugin_command() {
  return {"new-plugin",
          "NAME",
          "Write the project of a new plugin",
          {{"Options", {{"output,o", "DIR", "the folder to make; NAME by default"}}}},
          write_project};
}

}  // namespace tenon::cli
