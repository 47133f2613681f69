// Shares among threads the lines that run along one axis of a tensor.
#pragma once

#include <tenon/sdk/context.hpp>

#include <algorithm>

#include "common/cost.hpp"
#include "common/words.hpp"

namespace tenon::cpu {

/// `count` lines of `size` elements. If `stride` is 1 they are rows that follow one another;
/// otherwise they are neighbouring columns, whose elements lie `stride` apart.
struct Lines {
  int64_t count;
  int64_t size;
  int64_t stride;
};

/// Calls `body(lines, first_element, first_line)` on groups that make up all the lines of a shape
/// [outer, size, inner]. Lines are numbered as the elements of [outer, inner].
template <class Body>
void for_lines(const sdk::Environment& environment, const sdk::AroundAxis& shape,
               double element_nanoseconds, const Body& body) {
  const double line_nanoseconds = 2 + element_nanoseconds * static_cast<double>(shape.size);
  if (shape.inner == 1) {
    const size_t grain = common::grain_for(line_nanoseconds);
    environment.parallel_for(static_cast<size_t>(shape.outer), grain, [&](size_t from, size_t to) {
      const auto first = static_cast<int64_t>(from);
      body(Lines{static_cast<int64_t>(to - from), shape.size, 1}, first * shape.size, first);
    });
    return;
  }
  constexpr int64_t widest_group = 256;
  const int64_t width = std::min(shape.inner, widest_group);
  const int64_t groups = sdk::ceil_div(shape.inner, widest_group);
  const size_t grain = common::grain_for(line_nanoseconds * static_cast<double>(width));
  const auto count = static_cast<size_t>(shape.outer * groups);
  environment.parallel_for(count, grain, [&](size_t from, size_t to) {
    for (auto group = static_cast<int64_t>(from); group < static_cast<int64_t>(to); ++group) {
      const int64_t outer = groups == 1 ? group : common::quotient(group, groups);
      const int64_t column = (group - outer * groups) * width;
      body(Lines{std::min(width, shape.inner - column), shape.size, shape.inner},
           outer * shape.size * shape.inner + column, outer * shape.inner + column);
    }
  });
}

/// The cost of a node that spends about `flops` on each element of input 0.
inline void offer_cost(const sdk::Node& node, sdk::Offer& offer, double flops) {
  offer.set_cost(common::estimate_cost(flops * common::hint_count(node.input(0)),
                                       common::hint_bytes(node), offer.thread_count()));
}

}  // namespace tenon::cpu
