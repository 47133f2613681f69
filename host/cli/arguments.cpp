// Parses a command's words with Boost.Program_options, which no other file needs to see.
#include "cli/arguments.hpp"

#include <boost/program_options.hpp>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "cli/failure.hpp"
#include "cli/text.hpp"

namespace tenon::cli {
namespace {

namespace po = boost::program_options;

constexpr unsigned help_columns = 100;

const po::value_semantic* semantic(const Flag& flag) {
  if (flag.value == nullptr) return po::bool_switch();
  if (flag.repeats) return po::value<std::vector<std::string>>()->value_name(flag.value);
  return po::value<std::string>()->value_name(flag.value);
}

po::options_description describe(const Command& command) {
  po::options_description all(help_columns);
  all.add_options()("help,h", "show this text");
  for (const FlagGroup& group : command.groups) {
    po::options_description described(group.title, help_columns);
    for (const Flag& flag : group.flags) {
      described.add_options()(flag.name, semantic(flag), flag.help);
    }
    all.add(described);
  }
  return all;
}

std::vector<po::option> parse(const Command& command, const std::vector<std::string>& words) {
  // An abbreviation that works today could become ambiguous with the next flag.
  constexpr int style =
      po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
  const po::options_description description = describe(command);
  try {
    const auto parsed = po::command_line_parser(words).options(description).style(style).run();
    po::variables_map checked_for_repeats;
    po::store(parsed, checked_for_repeats);
    return parsed.options;
  } catch (const po::error& error) {
    wrong_call("{}", error.what());
  }
}

double parse_real(const std::string& flag, std::string_view text) {
  const std::optional<double> number = parse_number<double>(text);
  if (!number || !std::isfinite(*number)) wrong_call(R"(--{}: "{}" is not a number)", flag, text);
  return *number;
}

}  // namespace

Arguments::Arguments(const Command& command, const std::vector<std::string>& words) {
  for (const po::option& option : parse(command, words)) {
    std::vector<std::string>& list =
        option.position_key >= 0 ? operands_ : values_[option.string_key];
    list.insert(list.end(), option.value.begin(), option.value.end());
  }
  if (has("help")) return;
  const size_t wanted = command.operand.empty() ? 0 : 1;
  if (operands_.size() < wanted) wrong_call("missing {}", command.operand);
  if (operands_.size() > wanted && !command.operand.ends_with("...")) {
    wrong_call(R"(unexpected argument "{}")", operands_[wanted]);
  }
}

std::vector<std::string> Arguments::texts(const std::string& flag) const {
  return has(flag) ? values_.at(flag) : std::vector<std::string>();
}

std::optional<std::string> Arguments::text(const std::string& flag) const {
  const std::vector<std::string> given = texts(flag);
  if (given.empty()) return std::nullopt;
  return given.back();
}

std::optional<int64_t> Arguments::integer(const std::string& flag, int64_t least) const {
  const std::optional<std::string> given = text(flag);
  if (!given) return std::nullopt;
  const std::optional<int64_t> number = parse_number<int64_t>(*given);
  if (!number || *number < least) {
    wrong_call(R"(--{} takes a whole number from {} up, not "{}")", flag, least, *given);
  }
  return number;
}

std::optional<double> Arguments::real(const std::string& flag) const {
  const std::optional<std::string> given = text(flag);
  if (!given) return std::nullopt;
  const double number = parse_real(flag, *given);
  if (number < 0) wrong_call("--{} must not be negative", flag);
  return number;
}

std::vector<double> Arguments::reals(const std::string& flag) const {
  std::vector<double> numbers;
  if (const std::optional<std::string> given = text(flag)) {
    for (const std::string_view part : split(*given, ',')) {
      numbers.push_back(parse_real(flag, trim(part)));
    }
  }
  return numbers;
}

std::string Arguments::choice(const std::string& flag,
                              std::initializer_list<std::string_view> known) const {
  const std::optional<std::string> given = text(flag);
  if (given && std::find(known.begin(), known.end(), *given) == known.end()) {
    wrong_call(R"(--{} takes {}, not "{}")", flag, join(known, " or "), *given);
  }
  return given.value_or("");
}

std::string help_text(const Command& command) {
  std::ostringstream flags;
  flags << describe(command);
  return fmt::format("Usage: tenon {} [OPTION]... {}\n{}.\n\n{}", command.name, command.operand,
                     command.summary, flags.str());
}

}  // namespace tenon::cli
