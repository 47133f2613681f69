// A plugin that fails wherever it is told to. FAIL_AT names the stage, and FAIL_WITH what is
// thrown. Both are read each time.
#include <tenon/plugin.hpp>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

namespace {

using namespace tenon::sdk;

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void reach(const char* stage) {
  if (variable("FAIL_AT") != stage) return;
  if (variable("FAIL_WITH") == "number") throw 42;
  if (variable("FAIL_WITH") == "bad_alloc") throw std::bad_alloc();
  if (variable("FAIL_WITH") == "exception") throw std::out_of_range(text("broken in ", stage));
  fail(1000, "broken in ", stage);  // which is no status
}

/// Its handles are the host's own addresses.
struct Device {
  explicit Device(const Environment& /*environment*/) { reach("device"); }

  std::string description() const { return "a frail device"; }
  size_t alignment() const { return 4; }

  void* allocate(size_t size) const {
    reach("allocate");
    return new std::byte[size];
  }

  void release(void* memory) const noexcept { delete[] static_cast<std::byte*>(memory); }

  struct Queue {
    explicit Queue(Device& /*device*/) { reach("queue"); }

    void upload(const void* source, void* memory, size_t offset, size_t size) const {
      reach("upload");
      std::memcpy(static_cast<std::byte*>(memory) + offset, source, size);
    }

    void download(void* memory, size_t offset, void* target, size_t size) const {
      reach("download");
      std::memcpy(target, static_cast<std::byte*>(memory) + offset, size);
    }

    void finish() const { reach("finish"); }
    void start_timer() const { reach("timer"); }
    double stop_timer() const { return 1; }
  };
};

float* floats(const Tensor& tensor) {
  return reinterpret_cast<float*>(static_cast<std::byte*>(tensor.memory()) + tensor.offset());
}

struct Twice {
  static void accept(const Node& /*node*/, Offer& /*offer*/) { reach("accept"); }

  static std::vector<std::string> candidates(const Node& /*node*/, const Environment& /*host*/,
                                             tenon_tune_effort /*effort*/) {
    reach("tune");
    return {"one", "another"};
  }

  Twice() { reach("prepare"); }

  void resize(ResizeContext& context) const {
    reach("resize");
    if (variable("FAIL_AT") == "scratch") context.reserve_scratch(SIZE_MAX - 63);
  }

  void run(RunContext& context) const {
    reach("run");
    context.parallel_tasks(static_cast<size_t>(context.input(0).count()), [&](size_t i, size_t) {
      reach("task");
      floats(context.output(0))[i] = 2 * floats(context.input(0))[i];
    });
  }
};

struct Finder {
  static void find(const Graph& /*graph*/) { reach("find"); }

  static std::string objection(const Node& /*node*/, const Environment& /*host*/) {
    reach("supports");
    return "it supports nothing";
  }

  void run(RunContext& /*context*/) const {}
};

std::string open_backend() {
  reach("open");
  return "a frail device";
}

}  // namespace

TENON_PLUGIN("brittle", "1.0.0", plugin) {
  reach("entry");
  const auto rule = [](const ShapeContext& context) {
    reach("shape");
    same_shape_as_input(0)(context);
  };
  plugin.define_op("test::Twice", rule, variable("FAIL_AT") == "flags" ? 1024 : 0);
  if (variable("FAIL_AT") == "kind") plugin.add_backend("novel", {.kind = 1024});
  Backend backend = plugin.add_device_backend<Device>("frail", {.open = open_backend});
  backend.add_kernel<Twice>("test::Twice", TENON_FLOAT32);
  add_partition_kernel<Finder>(backend, TENON_FLOAT32);
}
