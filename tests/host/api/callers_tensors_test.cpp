// The tenon_tensor structs that an application fills in itself.
#include <doctest/doctest.h>
#include <tenon/tenon.hpp>

#include <array>

namespace {

constexpr std::array<int64_t, 4> picture_dims = {1, 1, 8, 8};

tenon_tensor picture_in(void* memory, tenon_dtype dtype = TENON_FLOAT32) {
  return {sizeof(tenon_tensor), memory, 0, dtype, TENON_FORMAT_PLAIN, 4, picture_dims.data()};
}

}  // namespace

TEST_CASE("a tensor whose dimensions cannot be read is refused") {
  std::array<float, 64> values{};
  std::array<float, 64> target{};
  tenon_tensor tensor = picture_in(values.data());
  SUBCASE("no struct_size") {
    tensor.struct_size = 0;
  }
  SUBCASE("a negative rank") {
    tensor.rank = TENON_UNKNOWN;
  }
  SUBCASE("too many axes") {
    tensor.rank = TENON_MAX_RANK + 1;
  }
  SUBCASE("no dims") {
    tensor.dims = nullptr;
  }
  CHECK(tenon_tensor_read(&tensor, &target, sizeof target) == TENON_ERROR_INVALID_ARGUMENT);
  tenon::Session session{tenon::Model(DIGITS_MODEL)};
  CHECK(tenon_session_set_device_input(session.get(), "image", &tensor) ==
        TENON_ERROR_INVALID_ARGUMENT);
}

TEST_CASE("a tensor whose layout is unknown is not read") {
  std::array<float, 64> values{};
  std::array<float, 64> target{};
  tenon_tensor tensor = picture_in(values.data());
  SUBCASE("no dtype") {
    tensor.dtype = TENON_DTYPE_ANY;
  }
  SUBCASE("no format") {
    tensor.format = 2;
  }
  SUBCASE("blocks without channels") {
    tensor.format = TENON_FORMAT_BLOCKED(8);
    tensor.rank = 1;
  }
  SUBCASE("strides in another format") {
    tensor.format = TENON_FORMAT_CHANNELS_LAST;
    tensor.strides = picture_dims.data();
  }
  CHECK(tenon_tensor_read(&tensor, &target, sizeof target) == TENON_ERROR_INVALID_ARGUMENT);
}

TEST_CASE("elements of 4 bits are read two to a byte") {
  std::array<uint8_t, 64> stored{};
  stored.fill(0x21);
  const tenon_tensor tensor = picture_in(stored.data(), TENON_INT4);
  std::array<uint8_t, 64> target{};
  tenon::check(tenon_tensor_read(&tensor, target.data(), 32));
  CHECK(target[31] == 0x21);
  CHECK(target[32] == 0);
}
