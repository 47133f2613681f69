// The accelerator's memory and queue. A real one would call its driver in each function.
#pragma once

#include <tenon/plugin.hpp>

#include <charconv>
#include <cstring>
#include <vector>

namespace npu {

/// What a handle stands for. The host never looks inside.
using Block = std::vector<std::byte>;

inline std::byte* address(void* handle, size_t offset) {
  return static_cast<Block*>(handle)->data() + offset;
}

class Device {
 public:
  explicit Device(const tenon::sdk::Environment& environment) {
    const std::string_view given = environment.option("sram");
    if (given.empty()) return;
    const char* end = given.data() + given.size();
    const auto [rest, failure] = std::from_chars(given.data(), end, sram_);
    if (failure != std::errc() || rest != end) {
      tenon::sdk::fail(TENON_ERROR_INVALID_ARGUMENT, "sram is a number of bytes, not ", given);
    }
  }

  std::string description() const { return "a simulated accelerator"; }
  size_t alignment() const { return 16; }
  void* allocate(size_t size) const { return new Block(size); }
  void release(void* memory) const noexcept { delete static_cast<Block*>(memory); }

  /// The bytes of weights that one program may have.
  size_t sram() const { return sram_; }

  /// This one does its work at once, so there is nothing to wait for.
  struct Queue {
    explicit Queue(Device& /*device*/) {}

    void upload(const void* source, void* memory, size_t offset, size_t size) const {
      std::memcpy(address(memory, offset), source, size);
    }

    void download(void* memory, size_t offset, void* target, size_t size) const {
      std::memcpy(target, address(memory, offset), size);
    }

    void finish() const {}
  };

 private:
  size_t sram_ = size_t{16} << 20;
};

}  // namespace npu
