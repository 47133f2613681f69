// Prints results to stdout, as tables or JSON, and notices to stderr.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace tenon::cli {

using Json = nlohmann::ordered_json;

/// Bytes that are not UTF-8 become U+FFFD.
void print_json(const Json& json);

/// Prints "tenon: message" to stderr.
void notice(std::string_view message);

/// Draws a bar if stderr is a terminal, and returns whether it is.
bool show_progress(std::string_view activity, size_t done, size_t total);

class Table {
 public:
  /// A heading that starts with '>' has its column aligned to the right.
  explicit Table(std::vector<std::string> headings);

  void add_row(std::vector<std::string> cells);
  /// A line under the latest row, which does not widen any column.
  void add_note(std::string_view note);
  void print() const;

 private:
  struct Row {
    std::vector<std::string> cells;
    std::string notes;
  };

  std::vector<bool> to_the_right_;
  std::vector<size_t> widths_;
  std::vector<Row> rows_;
};

}  // namespace tenon::cli
