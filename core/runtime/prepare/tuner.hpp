// Times a kernel's candidates and remembers the fastest.
#pragma once

#include <optional>

#include "core/graph/graph.hpp"
#include "core/options.hpp"

namespace tenon::core {

class Host;

class Tuner {
 public:
  /// Counts the scheduled graph's nodes that can be tuned, for `progress`. With no effort, it times
  /// nothing but still follows the choices in a prepared file.
  Tuner(const Graph& graph, Host& host, tenon_tune_effort effort, Progress progress);

  /// The candidate to prepare for one of its nodes; nothing if the kernel has no choice to make.
  std::optional<std::string> choose(const Node& node);

 private:
  size_t count_tunable(const Graph& graph) const;
  bool is_tunable(const Node& node) const;
  std::optional<std::string> recall_or_time(const Node& node);

  Host* host_;
  tenon_tune_effort effort_;
  bool may_time_;
  Progress progress_;
  size_t done_ = 0;
  size_t total_ = 0;
  bool has_timed_ = false;
};

}  // namespace tenon::core
