// Prints a classifier's best classes, named from a label file.
#include "cli/classes.hpp"

#include <boost/locale/encoding_utf.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "cli/data/files.hpp"
#include "cli/failure.hpp"
#include "cli/output.hpp"
#include "cli/text.hpp"

namespace tenon::cli {
namespace {

/// The last axis that is longer than 1, since some classifiers end in 1x1000x1x1.
size_t class_count(Dims dims) {
  const auto found = std::find_if(dims.rbegin(), dims.rend(), [](int64_t dim) { return dim != 1; });
  return found == dims.rend() ? 1 : static_cast<size_t>(*found);
}

/// UTF-8, or the UTF-16 that Windows tools write, without its byte-order mark.
std::string read_text(const std::string& path) {
  std::string text = read_file(path);
  if (text.starts_with("\xFF\xFE")) {
    std::u16string wide(text.size() / 2, 0);
    std::memcpy(wide.data(), text.data(), 2 * wide.size());
    text = boost::locale::conv::utf_to_utf<char>(wide);
  }
  if (text.find('\0') != text.npos) bad_input("{} is not text; save it as UTF-8", path);
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  return text.starts_with(byte_order_mark) ? text.substr(byte_order_mark.size()) : text;
}

/// Blank lines are skipped, unless the count of classes shows that they stand for classes.
std::vector<std::string> read_labels(const std::string& path, size_t classes) {
  const std::string text = read_text(path);
  const char line_end = text.find('\n') == text.npos ? '\r' : '\n';
  std::vector<std::string> labels;
  for (const std::string_view line : split(text, line_end)) labels.emplace_back(trim(line));
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  if (labels.size() != classes) std::erase(labels, "");
  if (labels.size() != classes) {
    bad_input("{} has {} labels, but output 0 has {} classes", path, labels.size(), classes);
  }
  return labels;
}

void apply_softmax(std::vector<double>& scores) {
  const double largest = *std::max_element(scores.begin(), scores.end());
  for (double& score : scores) score = std::exp(score - largest);
  const double total = std::accumulate(scores.begin(), scores.end(), 0.0);
  for (double& score : scores) score /= total;
}

/// Best first, with ties in the order of the classes and NaN last.
std::vector<size_t> ranking(const std::vector<double>& scores) {
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return scores[a] > scores[b] || (std::isnan(scores[b]) && !std::isnan(scores[a]));
  });
  return order;
}

}  // namespace

FlagGroup class_flags() {
  return {"Classes (of output 0)",
          {
              {"labels", "FILE", "print the best classes, with these names, one to a line"},
              {"top", "N", "print this many; the default is 5"},
              {"softmax", nullptr, "turn the scores into probabilities"},
          }};
}

std::optional<ClassRequest> class_request(const Arguments& arguments) {
  const ClassRequest request{static_cast<size_t>(arguments.integer("top", 1).value_or(5)),
                             arguments.has("softmax"), arguments.text("labels")};
  if (!arguments.has("top") && !request.takes_softmax && !request.label_file) return std::nullopt;
  return request;
}

void print_top_classes(const Array& scores, const tenon_port& port, const ClassRequest& request) {
  const std::optional<std::string>& path = request.label_file;
  const size_t classes = class_count(scores.dims());
  const size_t top = std::min(request.top, classes);
  const auto labels = path ? read_labels(*path, classes) : std::vector<std::string>(classes);

  std::vector<double> row(classes);
  for (size_t first = 0; first < scores.count(); first += classes) {
    for (size_t i = 0; i < classes; ++i) {
      row[i] = static_cast<double>(scores.get(first + i));
      if (port.scale > 0) row[i] = (row[i] - port.zero_point) * port.scale;
    }
    if (request.takes_softmax) apply_softmax(row);
    const std::vector<size_t> order = ranking(row);
    Table table({">class", ">score", path ? "label" : ""});
    for (const size_t index : std::span(order).first(top)) {
      table.add_row({std::to_string(index), fmt::format("{:.4f}", row[index]), labels[index]});
    }
    fmt::print("\n");
    table.print();
  }
}

}  // namespace tenon::cli
