// Prints the report of `tenon check-plugin` for people.
#include <nlohmann/json.hpp>

#include "cli/check/campaign.hpp"
#include "cli/text.hpp"

namespace tenon::cli {
namespace {

std::string figure(const Json& row, const char* key, int decimals) {
  return row.contains(key) ? fmt::format("{:.{}f}", row[key].get<double>(), decimals) : "";
}

std::string coverage(const Json& row) {
  std::vector<std::string> covered = row.value("covered", std::vector<std::string>());
  if (const int count = row.value("candidates", 0)) {
    covered.push_back(fmt::format("{} candidate{}", count, count == 1 ? "" : "s"));
  }
  return join(covered, ", ");
}

std::vector<std::string> cells_of(const Json& row) {
  const std::string verdict = row["verdict"];
  const bool is_compared = row.value("cpu_us", 0.0) > 0 && row.value("us", 0.0) > 0;
  const bool has_error = verdict == "passed" && row.contains("error");
  const std::string folder = std::filesystem::path(row.value("folder", "")).filename();
  return {
      verdict == "failed" ? "FAILED" : verdict,
      row.value("backend", ""),
      row.value("op", row.value("check", "")),
      row.value("dtype", ""),
      row.value("format", ""),
      row.value("kernel", folder),
      figure(row, "cases", 0),
      has_error ? fmt::format("{:.0f}%", 100 * row.value("error", 0.0)) : "",
      figure(row, "us", 1),
      figure(row, "cpu_us", 1),
      is_compared ? fmt::format("{:.2f}x", row.value("cpu_us", 0.0) / row.value("us", 0.0)) : "",
      row.value("timed", ""),
      coverage(row)};
}

}  // namespace

void print_check_report(const Json& report) {
  Table table({"verdict", "backend", "check", "dtype", "format", "name", ">cases", ">error", ">us",
               ">cpu us", ">speed", "timed on", "covered"});
  for (const Json& row : report["checks"]) {
    table.add_row(cells_of(row));
    for (const char* key : {"reason", "remark"}) {
      if (row.contains(key)) table.add_note(join(split(row.value(key, ""), '\n'), " "));
    }
    if (row.contains("replay")) table.add_note("replay: " + row.value("replay", ""));
  }
  table.print();
  fmt::print("{} passed, {} failed, {} unchecked\n", report.value("passed", 0),
             report.value("failed", 0), report.value("unchecked", 0));
}

}  // namespace tenon::cli
