// What a part of a file comes to once all that it calls or shares is copied out. Calls that each
// make two more let a small file expand without end, so importers judge this before they read.
#pragma once

#include <cstddef>
#include <string_view>

namespace tenon::core {

/// The places where a part is copied. Sums are doubles, which no file can make overflow.
struct Copies {
  /// Adds the places that `inner` has in each of the copies of `outer`.
  void add(const Copies& inner, const Copies& outer);

  double count = 0;
  double prefix_bytes = 0;  // of all together; a copy's prefix starts each name in it
  size_t depth = 0;         // of the deepest
};

struct Expansion {
  void add(const Expansion& part, const Copies& copies);
  /// Throws if it is past a limit. `nested` is plural: "subgraphs".
  void check(std::string_view nested) const;

  double nodes = 0;
  double names = 0;
  double bytes = 0;  // of names, operands and lists
  size_t depth = 0;
};

}  // namespace tenon::core
