// What symbolic dimensions can and cannot prove.
#include "core/graph/dim.hpp"

#include <doctest/doctest.h>

#include "core/error.hpp"

namespace tenon::core {
namespace {

TEST_CASE("equal polynomials are equal symbols") {
  const Dim a = Dim::unknown();
  const Dim b = Dim::unknown();
  CHECK((a + 1) * b == a * b + b);
  CHECK(exact_div(a * b * 384, b * 12) == a * 32);
  CHECK(floor_div(a + 2 - 3, 2) == floor_div(a - 1, 2));
  CHECK(a + b != a * b);
  CHECK(floor_div(a, 2) * 2 != a);
}

TEST_CASE("symbols that cancel leave a number") {
  const Dim a = Dim::unknown();
  CHECK((a + 2 - a).value() == 2);
  CHECK((a - (a + 2)).value() == -2);
  CHECK(exact_div(a * 768, a * 12).value() == 64);
}

TEST_CASE("numbers round as their names say, and do not overflow") {
  CHECK(floor_div(-7, 2) == -4);
  CHECK(ceil_div(7, 2) == 4);
  CHECK(ceil_div(-7, 2) == -3);
  CHECK_THROWS_AS(Dim(INT64_MAX) + 1, Error);
  CHECK_THROWS_AS(Dim(INT64_MAX / 2) * 3, Error);
  CHECK_THROWS_AS(floor_div(1, 0), Error);
}

TEST_CASE("a broadcast absorbs what went into it, and nothing else") {
  Broadcaster broadcaster;
  const Shape a{Dim::unknown()};
  const Shape b{Dim::unknown()};
  const Shape both = broadcaster.broadcast(a, b);
  CHECK(both != a);
  CHECK(both == broadcaster.broadcast(b, a));
  CHECK(both == broadcaster.broadcast(both, a));
  CHECK(both != broadcaster.broadcast(both, {Dim::unknown()}));
  CHECK(broadcaster.broadcast(a, {4, 5}) == Shape{4, 5});
  CHECK_THROWS_AS(broadcaster.broadcast({2}, {3}), Error);
}

}  // namespace
}  // namespace tenon::core
