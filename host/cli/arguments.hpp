// What a command accepts, and what it was given.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::cli {

struct Flag {
  const char* name;   // "output", or "output,o" with a short form
  const char* value;  // "DIR", or nullptr for a switch
  const char* help;
  bool repeats = false;
};

struct FlagGroup {
  const char* title;
  std::vector<Flag> flags;
};

class Arguments;

struct Command {
  const char* name;
  std::string_view operand;  // "MODEL" for exactly one, "DIR..." for one or more, "" for none
  const char* summary;
  std::vector<FlagGroup> groups;
  int (*run)(const Arguments&);
};

/// Every getter takes a flag's long name. A malformed value is a wrong call.
class Arguments {
 public:
  /// Checks `words` against what the command accepts, unless they ask for --help.
  Arguments(const Command& command, const std::vector<std::string>& words);

  const std::vector<std::string>& operands() const { return operands_; }
  bool has(const std::string& flag) const { return values_.contains(flag); }
  std::vector<std::string> texts(const std::string& flag) const;
  std::optional<std::string> text(const std::string& flag) const;
  std::optional<int64_t> integer(const std::string& flag, int64_t least) const;
  /// Finite, and not negative.
  std::optional<double> real(const std::string& flag) const;
  /// A list such as "0.5,0.4,-1"; empty if the flag is absent.
  std::vector<double> reals(const std::string& flag) const;
  /// "" if the flag is absent.
  std::string choice(const std::string& flag, std::initializer_list<std::string_view> known) const;

 private:
  std::vector<std::string> operands_;
  std::map<std::string, std::vector<std::string>> values_;
};

std::string help_text(const Command& command);

}  // namespace tenon::cli
