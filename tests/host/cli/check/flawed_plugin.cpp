// A plugin with one flaw in each backend, for `tenon check-plugin` to find. The backends whose
// names start with "sound" have none.
#include <unistd.h>
#include <tenon/plugin.hpp>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>
#include <thread>
#include <vector>

namespace {

using namespace tenon::sdk;

enum class Flaw : uint8_t {
  none,
  value,
  half_precision,
  overrun,
  underrun,
  overread,
  unwritten,
  changed_input,
  scratch_overrun,
  stale_scratch,
  crash,
  exit,
  hang,
  in_place,
  strides,
  candidate,
  epilogue,
  padding,
  race
};

/// Computes through its scratch.
template <Flaw flaw>
struct Neg {
  static constexpr bool takes_epilogue = flaw == Flaw::epilogue;

  static void accept(const Node& /*node*/, Offer& offer) {
    if (flaw == Flaw::strides) offer.allow_strides(0);
    if (flaw == Flaw::none || flaw == Flaw::in_place) offer.allow_in_place(0);
  }

  static std::vector<std::string> candidates(const Node&, const Environment&, tenon_tune_effort) {
    return {"first", "second"};
  }

  explicit Neg(const Node& node) : is_second(node.candidate() == "second") {}

  void resize(ResizeContext& context) const {
    const auto count =
        static_cast<size_t>(stored_count(context.input(0).dims(), context.input(0).format()));
    context.reserve_scratch(flaw == Flaw::scratch_overrun ? 4 : 4 * count);
  }

  void run(RunContext& context) const {
    const auto in = context.input<float>(0);
    const auto out = context.output<float>(0);
    float* scratch = context.scratch<float>();
    if (flaw == Flaw::in_place) std::fill(out.begin(), out.end(), 0.0F);
    for (size_t i = 0; i < in.size(); ++i) {
      scratch[i] = flaw == Flaw::stale_scratch ? 0 * scratch[i] - in[i] : -in[i];
      if (flaw == Flaw::half_precision) scratch[i] = static_cast<float>(Float16(scratch[i]));
    }
    std::copy_n(scratch, out.size() - (flaw == Flaw::unwritten ? 1 : 0), out.data());
    misbehave(context, const_cast<float*>(in.data()), out.data(), out.size());
  }

  void misbehave(RunContext& context, float* in, float* out, size_t count) const {
    // The flaws of a kernel's tail show only at some sizes.
    if (flaw == Flaw::value && count % 4 == 3) out[count - 1] *= 1.01F;
    if (flaw == Flaw::overrun && count % 4 == 3) out[count] = in[count];
    if (flaw == Flaw::underrun) out[-1] = 0;
    if (flaw == Flaw::overread) [[maybe_unused]]
      const float seen = static_cast<volatile float*>(in)[count];
    if (flaw == Flaw::changed_input) in[0] += 1;
    if (flaw == Flaw::crash) std::raise(SIGSEGV);
    if (flaw == Flaw::exit) _exit(0);
    if (flaw == Flaw::hang) pause();
    if (flaw == Flaw::candidate && is_second) out[0] += 1;
    if (flaw == Flaw::padding && context.output(0).dim(1) % 8 != 0) out[count - 1] = 1;
    if (flaw == Flaw::race) {
      const int before = runs++;
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      out[0] += static_cast<float>(runs - before - 1);
    }
  }

  bool is_second;
  mutable std::atomic<int> runs = 0;
};

/// Takes a row of a table, with or without a look at the index.
template <bool checks_index>
struct Gather {
  static void accept(const Node& node, Offer& offer) {
    if (node.attribute<int64_t>("axis") != 0) offer.decline("takes only the first axis");
  }

  void run(RunContext& context) const {
    const AroundAxis table(context.input(0).dims(), 0);
    for (int64_t i = 0; i < context.input(1).count(); ++i) {
      const auto index = context.input(1).read<int64_t>(static_cast<size_t>(i));
      if (table.size == 0 || (checks_index && (index < -table.size || index >= table.size))) {
        fail(TENON_ERROR_INVALID_INPUT, "an index is out of range");
      }
      const int64_t row = (index + 2 * table.size) % table.size;
      std::copy_n(context.input(0).data<float>() + row * table.inner, table.inner,
                  context.output(0).data<float>() + i * table.inner);
    }
  }
};

struct Aloof {
  static void accept(const Node& /*node*/, Offer& offer) { offer.decline("is not in the mood"); }
  void run(RunContext& /*context*/) const {}
};

/// Claims a matrix product and what follows it, and computes neither.
struct ZeroingSubgraph {
  static void find(const Graph& graph) {
    if (graph.size() >= 2 && graph.node(0).op() == "MatMul")
      graph.propose(std::array<size_t, 2>{0, 1});
  }

  void run(RunContext& context) const {
    for (size_t i = 0; i < context.output_count(); ++i)
      std::ranges::fill(context.output<float>(i), 0.0F);
  }
};

/// Its memory is the host's. Both copies can forget their offset, so that a round trip looks right.
template <bool forgets_offsets>
struct Device {
  explicit Device(const Environment& /*environment*/) {}

  std::string description() const { return "host memory"; }
  size_t alignment() const { return 4; }
  void* allocate(size_t size) const { return new std::byte[size]; }
  void release(void* memory) const noexcept { delete[] static_cast<std::byte*>(memory); }

  struct Queue {
    explicit Queue(Device& /*device*/) {}

    static std::byte* at(void* memory, size_t offset) {
      return static_cast<std::byte*>(memory) + (forgets_offsets ? 0 : offset);
    }

    void upload(const void* source, void* memory, size_t offset, size_t size) {
      std::memcpy(at(memory, offset), source, size);
    }

    void download(void* memory, size_t offset, void* target, size_t size) {
      std::memcpy(target, at(memory, offset), size);
    }

    void finish() {}
  };
};

template <Flaw flaw>
struct DeviceNeg {
  void run(RunContext& context) const {
    const auto in = context.input<float>(0);
    float* out = context.output<float>(0).data();
    for (size_t i = 0; i < in.size(); ++i) out[i] = -in[i];
    if (flaw == Flaw::overrun) out[in.size()] = 0;
  }
};

template <Flaw flaw>
void add_neg(Plugin& plugin, const char* name, tenon_format format = TENON_FORMAT_PLAIN) {
  plugin.add_backend(name, {.kind = TENON_BACKEND_ON_REQUEST})
      .add_kernel<Neg<flaw>>("Neg", TENON_FLOAT32, format);
}

std::string fail_to_open() {
  fail(TENON_ERROR_NO_BACKEND, "the board is unplugged");
}

}  // namespace

TENON_PLUGIN("flawed", "1.0.0", plugin) {
  add_neg<Flaw::none>(plugin, "sound");
  add_neg<Flaw::none>(plugin, "sound-blocks", TENON_FORMAT_BLOCKED(8));
  add_neg<Flaw::value>(plugin, "value");
  add_neg<Flaw::half_precision>(plugin, "secret-half");
  add_neg<Flaw::overrun>(plugin, "overrun");
  add_neg<Flaw::underrun>(plugin, "underrun");
  add_neg<Flaw::overread>(plugin, "overread");
  add_neg<Flaw::unwritten>(plugin, "unwritten");
  add_neg<Flaw::changed_input>(plugin, "changed-input");
  add_neg<Flaw::scratch_overrun>(plugin, "scratch-overrun");
  add_neg<Flaw::stale_scratch>(plugin, "stale-scratch");
  add_neg<Flaw::crash>(plugin, "crash");
  add_neg<Flaw::exit>(plugin, "exit");
  add_neg<Flaw::hang>(plugin, "hang");
  add_neg<Flaw::in_place>(plugin, "in-place");
  add_neg<Flaw::strides>(plugin, "strides");
  add_neg<Flaw::candidate>(plugin, "candidate");
  add_neg<Flaw::epilogue>(plugin, "epilogue");
  add_neg<Flaw::padding>(plugin, "padding", TENON_FORMAT_BLOCKED(8));
  add_neg<Flaw::race>(plugin, "race");

  const auto on_request = [&](const char* name) {
    return plugin.add_backend(name, {.kind = TENON_BACKEND_ON_REQUEST});
  };
  on_request("sound-gather").add_kernel<Gather<true>>("Gather", TENON_FLOAT32);
  on_request("trusting-gather").add_kernel<Gather<false>>("Gather", TENON_FLOAT32);
  on_request("subgraph").add_kernel<ZeroingSubgraph>("Subgraph", TENON_FLOAT32);
  on_request("aloof").add_kernel<Aloof>("Softmax", TENON_FLOAT32);
  plugin.add_backend("unplugged", {.kind = TENON_BACKEND_ON_REQUEST, .open = fail_to_open});

  plugin.add_backend("sound-half", {.kind = TENON_BACKEND_ON_REQUEST, .precision = TENON_FLOAT16})
      .add_kernel<Neg<Flaw::half_precision>>("Neg", TENON_FLOAT32);

  plugin.add_device_backend<Device<false>>("sound-device")
      .add_kernel<DeviceNeg<Flaw::none>>("Neg", TENON_FLOAT32);
  plugin.add_device_backend<Device<false>>("device-overrun")
      .add_kernel<DeviceNeg<Flaw::overrun>>("Neg", TENON_FLOAT32);
  plugin.add_device_backend<Device<true>>("device-copy");
}
