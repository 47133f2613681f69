// One launch of a kernel: put together in `resize`, and enqueued by `run`.
//
//   Launches resize(sdk::ResizeContext& context) const {
//     const int64_t count = context.output(0).count();
//     Launch launch(context, Source().dtype("T", dtype).file("kernels/twice.cl"), "twice");
//     launch.input(0).output(0).integer(count).over({count});
//     return launch;
//   }
#pragma once

#include <tenon/sdk/context.hpp>

#include <array>
#include <initializer_list>
#include <mutex>
#include <vector>

#include "opencl/frame/device.hpp"
#include "opencl/frame/source.hpp"
#include "opencl/frame/walk.hpp"

namespace tenon::opencl {

/// Up to three sizes; the rest are 1.
struct Extent {
  int64_t x = 1;
  int64_t y = 1;
  int64_t z = 1;
};

/// Kernels count in 32 bits. Throws if the number does not fit.
cl_int narrow(int64_t number);

class Launch {
 public:
  /// Finds or builds the program. Throws if an operand has more elements than 32 bits can count.
  Launch(const sdk::ResizeContext& context, const Source& source, const char* kernel);

  // The arguments, in the order of the kernel's parameters. These three are for the prelude's INPUT
  // and OUTPUT; an operand that is absent or empty arrives as a null pointer.
  Launch& input(size_t index);
  Launch& output(size_t index);
  /// `offset` comes from ResizeContext::reserve_scratch.
  Launch& scratch(size_t offset);
  /// For `global Fault*`.
  Launch& fault();
  /// A buffer or image that outlives the launch, such as packed weights, or null. It has no offset.
  Launch& buffer(cl_mem memory);
  /// For `const global T*`: a copy, which the launch owns.
  template <class T>
  Launch& table(const std::vector<T>& entries) {
    return buffer(tables_.emplace_back(device_->upload(std::as_bytes(std::span(entries)))).get());
  }
  /// For the prelude's WALK.
  Launch& walk(const std::vector<WalkAxis>& axes);
  /// For `int`.
  Launch& integer(int64_t number);
  /// For as many `int` parameters.
  Launch& integers(std::initializer_list<int64_t> numbers);
  /// For `int4`.
  Launch& integer4(int64_t x, int64_t y, int64_t z, int64_t w = 0);
  /// For a struct of `int` and `int4` members.
  Launch& structure(const std::vector<cl_int>& members) {
    return set_next(members.size() * sizeof(cl_int), members.data());
  }
  /// For any other parameter that is passed by value.
  template <class T>
  Launch& value(const T& bytes) {
    return set_next(sizeof bytes, &bytes);
  }

  /// The most work-items that a group of this kernel can have, which may be below the device's.
  int64_t group_limit() const { return group_limit_; }

  /// The grid, as at least `items` work-items in groups of the launch's choice. The kernel must
  /// check its ids, and a grid of nothing is not launched.
  Launch& over(Extent items);
  /// The grid, as a number of groups of one size. Throws if the device cannot run that size.
  Launch& in_groups(Extent groups, Extent size);

  /// Any thread; allocates nothing.
  void enqueue(const sdk::RunContext& context) const;

 private:
  /// An argument that is known only in `run`.
  struct Slot {
    enum class Kind : uint8_t { input, output, scratch, fault };

    Kind kind;
    cl_uint argument;
    size_t which;  ///< an operand's number, or an offset in the scratch memory
  };

  Launch& add_slot(Slot::Kind kind, size_t which);
  Launch& set_next(size_t size, const void* bytes);
  void set(cl_uint argument, size_t size, const void* bytes) const;
  void bind(const Slot& slot, const sdk::RunContext& context) const;

  const Device* device_;
  KernelHandle kernel_;
  int64_t group_limit_;
  cl_uint argument_count_ = 0;
  std::vector<Slot> slots_;
  std::vector<Buffer> tables_;
  std::array<size_t, 3> global_{};
  std::array<size_t, 3> local_{};
  /// A kernel's arguments are shared, so sessions take turns to bind and enqueue.
  std::unique_ptr<std::mutex> mutex_ = std::make_unique<std::mutex>();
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

}  // namespace tenon::opencl
