// A device that does nothing until it is waited for, and whose handles are no addresses, so that a
// missing wait or a host access to its memory gives a wrong answer. It logs each copy, wait,
// recording and replay.
#include <tenon/plugin.hpp>

#include <algorithm>
#include <cstring>
#include <functional>
#include <memory>
#include <vector>

namespace {

using namespace tenon::sdk;

/// What a handle points to. It owns itself until it is released.
struct Block {
  std::vector<std::byte> bytes;
  std::shared_ptr<Block> self;
};

/// Keeps the memory alive until its work is done.
struct Pointer {
  Pointer(void* handle, size_t start) : block(static_cast<Block*>(handle)->self), offset(start) {}
  explicit Pointer(const Tensor& tensor) : Pointer(tensor.memory(), tensor.offset()) {
    if (offset % 16 != 0) fail(TENON_ERROR_PLUGIN, "a tensor is not aligned");
  }

  float* floats() const { return reinterpret_cast<float*>(block->bytes.data() + offset); }

  std::shared_ptr<Block> block;
  size_t offset;
};

struct Device {
  explicit Device(const Environment& lent) : environment(lent) {}

  std::string description() const { return "a lazy device"; }
  size_t alignment() const { return 16; }

  void* allocate(size_t size) const {
    const std::string limit(environment.option("memory"));
    if (!limit.empty() && size > std::stoul(limit)) fail(TENON_ERROR_OUT_OF_MEMORY, "it is full");
    const auto block = std::make_shared<Block>();
    *block = {std::vector(size, std::byte{0xFF}), block};
    return block.get();
  }

  void release(void* memory) const noexcept {
    std::exchange(static_cast<Block*>(memory)->self, {});
  }

  void check_memory(void* memory, size_t offset, size_t size) const {
    if (offset + size > static_cast<Block*>(memory)->bytes.size()) {
      fail(TENON_ERROR_INVALID_INPUT, "it passes the end of its memory");
    }
  }

  struct Queue {
    explicit Queue(Device& device) : environment(device.environment) {}

    void upload(const void* source, void* memory, size_t offset, size_t size) {
      environment.log(TENON_LOG_DEBUG, "upload");
      work.emplace_back(
          [=, to = Pointer(memory, offset)] { std::memcpy(to.floats(), source, size); });
    }

    void download(void* memory, size_t offset, void* target, size_t size) {
      environment.log(TENON_LOG_DEBUG, "download");
      work.emplace_back(
          [=, from = Pointer(memory, offset)] { std::memcpy(target, from.floats(), size); });
    }

    void finish() {
      environment.log(TENON_LOG_DEBUG, "finish");
      for (const auto& job : std::exchange(work, {})) job();
    }

    Environment environment;
    std::vector<std::function<void()>> work;
  };

  Environment environment;
};

/// With the option `refuses` it fails at the end of each recording.
struct RecordingDevice : Device {
  using Device::Device;

  struct Queue : Device::Queue {
    using Device::Queue::Queue;
    using Recording = std::vector<std::function<void()>>;

    void begin_recording() { earlier = std::exchange(work, {}); }

    void end_recording(Recording& recording) {
      environment.log(TENON_LOG_DEBUG, recording.empty() ? "record" : "update");
      recording = std::exchange(work, std::move(earlier));
      if (!environment.option("refuses").empty()) fail(TENON_ERROR_UNSUPPORTED, "refused");
    }

    void replay(const Recording& recording) {
      environment.log(TENON_LOG_DEBUG, "replay");
      work.insert(work.end(), recording.begin(), recording.end());
    }

    void use_stream(void* stream) const {
      environment.log(TENON_LOG_DEBUG, text("stream", reinterpret_cast<uintptr_t>(stream)));
    }

    Recording earlier;
  };
};

/// Every element is a part of the seed.
struct Random {
  void run(RunContext& context) const {
    const Pointer out(context.output(0));
    const auto value = static_cast<float>(context.seed() >> 40);
    context.queue<Device::Queue>().work.emplace_back(
        [=, count = context.output(0).count()] { std::fill_n(out.floats(), count, value); });
  }
};

/// For operands of one shape.
template <float (*function)(float, float)>
struct Pointwise {
  static void accept(const Node& /*node*/, Offer& offer) { offer.allow_in_place(0); }

  void run(RunContext& context) const {
    const Pointer a(context.input(0));
    const Pointer b(context.input(context.input_count() - 1));
    const Pointer out(context.output(0));
    context.queue<Device::Queue>().work.emplace_back([=, count = context.output(0).count()] {
      for (int64_t i = 0; i < count; ++i) out.floats()[i] = function(a.floats()[i], b.floats()[i]);
    });
  }
};

float negate(float x, float /*same*/) {
  return -x;
}

float add(float a, float b) {
  return a + b;
}

struct Raster {
  struct Move {
    size_t input;
    int64_t from;
    int64_t to;
  };

  static void list(const tenon_region& region, int32_t axis, Move move, std::vector<Move>& moves) {
    if (axis == region.rank) return moves.push_back(move);
    const auto& [size, source_stride, target_stride] = region.axes[axis];
    for (int64_t i = 0; i < size; ++i) {
      list(region, axis + 1,
           {move.input, move.from + i * source_stride, move.to + i * target_stride}, moves);
    }
  }

  std::vector<Move> resize(ResizeContext& context) const {
    std::vector<Move> moves;
    for (const auto& region : std::span(context.raster().regions, context.raster().region_count)) {
      list(region, 0,
           {static_cast<size_t>(region.input), region.source_offset, region.target_offset}, moves);
    }
    return moves;
  }

  void run(RunContext& context, const std::vector<Move>& moves) const {
    std::vector<Pointer> inputs;
    for (size_t i = 0; i < context.input_count(); ++i) inputs.emplace_back(context.input(i));
    const Pointer out(context.output(0));
    context.queue<Device::Queue>().work.emplace_back([=] {
      for (const Move& move : moves) out.floats()[move.to] = inputs[move.input].floats()[move.from];
    });
  }
};

}  // namespace

TENON_PLUGIN("lazy", "1.0.0", plugin) {
  for (Backend backend :
       {plugin.add_device_backend<Device>("lazy", {.option_keys = "memory"}),
        plugin.add_device_backend<RecordingDevice>("recorder", {.option_keys = "refuses"})}) {
    backend.add_kernel<Pointwise<negate>>("Neg", TENON_FLOAT32);
    backend.add_kernel<Raster>("Raster", TENON_FLOAT32, TENON_FORMAT_ANY);
    backend.add_kernel<Pointwise<add>>("Add", TENON_FLOAT32);
    backend.add_kernel<Random>("Random", TENON_FLOAT32);
  }

  Backend second = plugin.add_device_backend<Device>("negator");
  second.add_kernel<Pointwise<negate>>("Neg", TENON_FLOAT32);
}
