// Prints results to stdout, as tables or JSON, and notices to stderr.
#include "cli/output.hpp"

#include <fmt/core.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstdio>

#include "cli/text.hpp"

namespace tenon::cli {

void print_json(const Json& json) {
  fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
}

void notice(std::string_view message) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(message, '\n')) lines.push_back(printable(line));
  // Unlike fmt::print, this does not throw when stderr is closed.
  std::fprintf(stderr, "tenon: %s\n", join(lines, "\n").c_str());
}

bool show_progress(std::string_view activity, size_t done, size_t total) {
  constexpr size_t width = 30;
  if (isatty(STDERR_FILENO) == 0) return false;
  const std::string bar(done < total ? width * done / total : width, '#');
  const std::string line = fmt::format("{} [{:<{}}] {}/{}", activity, bar, width, done, total);
  std::fprintf(stderr, "\r%s%s", line.c_str(), done == total ? "\n" : "");
  return true;
}

Table::Table(std::vector<std::string> headings) : widths_(headings.size()) {
  for (std::string& heading : headings) {
    to_the_right_.push_back(heading.starts_with('>'));
    if (to_the_right_.back()) heading.erase(0, 1);
  }
  add_row(std::move(headings));
}

void Table::add_row(std::vector<std::string> cells) {
  for (size_t column = 0; column < cells.size(); ++column) {
    cells[column] = printable(cells[column]);
    widths_.at(column) = std::max(widths_.at(column), cells[column].size());
  }
  rows_.push_back({std::move(cells), ""});
}

void Table::add_note(std::string_view note) {
  rows_.back().notes += fmt::format("      {}\n", printable(note));
}

void Table::print() const {
  for (const Row& row : rows_) {
    std::string line;
    for (size_t column = 0; column < row.cells.size(); ++column) {
      const std::string& cell = row.cells[column];
      line += to_the_right_[column] ? fmt::format("{:>{}}  ", cell, widths_[column])
                                    : fmt::format("{:<{}}  ", cell, widths_[column]);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n{}", line, row.notes);
  }
}

}  // namespace tenon::cli
