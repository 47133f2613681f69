// One launch of a kernel: put together in `resize`, and enqueued by `run`.
//
//   Launches resize(sdk::ResizeContext& context) const {
//     const int64_t count = context.output(0).count();
//     Source source = wide_source().dtype("T", dtype).file("kernels/twice.cl");
//     Launch launch(context, source, "twice");
//     launch.input(0).output(0).index(count).over(count);
//     return launch;
//   }
#pragma once

#include <tenon/sdk/context.hpp>

#include <array>
#include <initializer_list>
#include <vector>

#include "common/gpu/frame/device.hpp"
#include "common/gpu/frame/source.hpp"
#include "common/gpu/frame/walk.hpp"

namespace tenon::gpu {

/// For what a kernel counts in 32 bits. Throws if the number does not fit.
int32_t narrow(int64_t number);

class Launch {
 public:
  static constexpr int64_t usual_group_size = 128;

  /// Finds or builds the program. If an operand has more elements than 32 bits can count, its Index
  /// has 64 bits, or this throws if the source does not allow that.
  Launch(const sdk::ResizeContext& context, const Source& source, const char* kernel);

  // The arguments, in the order of the kernel's parameters. These five are for the prelude's INPUT
  // and OUTPUT; an operand that is absent or empty arrives as a null pointer.
  Launch& input(size_t index);
  Launch& output(size_t index);
  /// `offset` comes from ResizeContext::reserve_scratch.
  Launch& scratch(size_t offset);
  Launch& constant(const Memory& memory) { return buffer(memory).value(uint64_t{0}); }
  Launch& absent() { return constant(nullptr); }

  /// For `GLOBAL Fault*`.
  Launch& fault();
  /// For a pointer with no offset, or an image. The launch shares the memory, which may be null.
  Launch& buffer(const Memory& memory);
  /// For `const GLOBAL T*`: a copy.
  template <class T>
  Launch& table(const std::vector<T>& entries) {
    return buffer(device_->upload(std::as_bytes(std::span(entries))));
  }
  /// For a pointer to Index, Index4, or structs of them: a copy.
  Launch& index_table(const std::vector<int64_t>& numbers);
  /// For the prelude's WALK.
  Launch& walk(const std::vector<WalkAxis>& axes);
  /// For `Index`.
  Launch& index(int64_t number);
  /// For as many `Index` parameters.
  Launch& indices(std::initializer_list<int64_t> numbers);
  /// For `Index4`.
  Launch& index4(int64_t x, int64_t y, int64_t z, int64_t w = 0);
  /// For `int`.
  Launch& integer(int64_t number) { return value(narrow(number)); }
  /// For as many `int` parameters.
  Launch& integers(std::initializer_list<int64_t> numbers);
  /// For `int4`.
  Launch& integer4(int64_t x, int64_t y, int64_t z, int64_t w = 0);
  /// For a struct of `int` and `int4` members.
  Launch& structure(const std::vector<int32_t>& members) {
    return add_fixed(std::as_bytes(std::span(members)));
  }
  /// For any other parameter that is passed by value.
  template <class T>
  Launch& value(const T& bytes) {
    return add_fixed(std::as_bytes(std::span(&bytes, 1)));
  }

  /// For a plugin's own kernel: the object that its Device::compile made.
  template <class OwnFunction>
  OwnFunction& function() {
    return static_cast<OwnFunction&>(*function_);
  }

  /// The most work-items that a group of this kernel can have, which may be below the device's.
  int64_t group_limit() const;

  /// The grid, as at least `items` work-items in a line, in groups of `group_size` or as many as
  /// the kernel can have. The kernel must check its ids, and a grid of nothing is not launched.
  Launch& over(int64_t items, int64_t group_size = usual_group_size);
  /// The grid, as a number of groups of one size. Throws if the device cannot run that size.
  Launch& in_groups(Extent groups, Extent size);

  /// Any thread; allocates nothing.
  void enqueue(const sdk::RunContext& context) const;

 private:
  static constexpr size_t most_parameters = 256;

  /// Where a parameter's value comes from. A tensor is two parameters: its memory and its offset.
  struct Origin {
    enum class Kind : uint8_t { fixed, input, output, scratch, offset, fault };

    Kind kind;
    size_t which;  ///< an operand's number, or an offset in the scratch memory or in `fixed_`
  };

  Launch& add(Origin origin, size_t size);
  Launch& add_tensor(Origin::Kind kind, size_t which);
  Launch& add_fixed(std::span<const std::byte> bytes);

  const Device* device_;
  bool is_wide_;
  std::unique_ptr<Function> function_;
  std::vector<Parameter> parameters_;
  std::vector<Origin> origins_;
  std::vector<std::byte> fixed_;
  std::vector<Memory> memories_;
  Grid grid_{.groups = {0}};
};

/// The state of most kernels: what to enqueue, in order.
class Launches {
 public:
  Launches() = default;
  Launches(Launch&& only) { add(std::move(only)); }

  /// The result is valid until the next call.
  Launch& add(Launch&& launch) { return launches_.emplace_back(std::move(launch)); }

  void enqueue(const sdk::RunContext& context) const {
    for (const Launch& launch : launches_) launch.enqueue(context);
  }

 private:
  std::vector<Launch> launches_;
};

/// The base of a kernel class whose `resize` returns Launches.
struct Launcher {
  static void run(sdk::RunContext& context, const Launches& launches) { launches.enqueue(context); }
};

}  // namespace tenon::gpu
