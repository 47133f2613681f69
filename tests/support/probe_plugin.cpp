// A stranger's plugin that shows what the scheduler and the host do: its kernels claim ops by name,
// work in channels-last, list tuning candidates, claim a subgraph and use the store.
#include <tenon/plugin.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <thread>

namespace {

using namespace tenon::sdk;

template <class Function>
void map_elements(RunContext& context, Function function) {
  const auto in = context.input<float>(0);
  std::transform(in.begin(), in.end(), context.output<float>(0).begin(), function);
}

struct Relu {
  static void accept(const Node& node, Offer& offer) {
    if (node.input(0).rank() == 3) offer.decline("it dislikes rank 3");
  }

  void run(RunContext& context) const {
    map_elements(context, [](float x) { return std::max(x, 0.0F); });
  }
};

/// Free in channels-last, and as dear in plain as one and a half conversions.
struct Abs {
  static void accept(const Node& node, Offer& offer) {
    const auto bytes = static_cast<double>(product(node.output(0).hint())) * sizeof(float);
    offer.set_cost(offer.format() == TENON_FORMAT_PLAIN ? 1.5 * 2 * bytes / 16 : 0);
  }

  void run(RunContext& context) const {
    map_elements(context, [](float x) { return std::abs(x); });
  }
};

/// Its own choice is the slow candidate.
struct Neg {
  static std::vector<std::string> candidates(const Node&, const Environment&, tenon_tune_effort) {
    return {"slow", "quick"};
  }

  explicit Neg(const Node& node) : is_quick(node.candidate() == "quick") {}

  void resize(ResizeContext& context) const { context.set_algorithm(is_quick ? "quick" : "slow"); }

  void run(RunContext& context) const {
    if (!is_quick) std::this_thread::sleep_for(std::chrono::milliseconds(20));
    map_elements(context, [](float x) { return -x; });
  }

  bool is_quick;
};

/// Two Relus in a row, which are one.
struct ReluPair {
  static void find(const Graph& graph) {
    for (size_t second = 0; second < graph.size(); ++second) {
      for (size_t first = 0; first < second; ++first) {
        if (graph.node(first).op() == "Relu" && graph.node(second).op() == "Relu" &&
            graph.node(first).output(0).id() == graph.node(second).input(0).id()) {
          graph.propose(std::array{first, second});
        }
      }
    }
  }

  static void accept(const Node& node, Offer& offer) {
    if (node.output_count() != 1) offer.decline("the first Relu's result is needed");
  }

  void run(RunContext& context) const { Relu().run(context); }
};

/// Dearer than its pair, so that there is something to save.
struct CostlyRelu : Relu {
  static void accept(const Node&, Offer& offer) { offer.set_cost(100); }
};

/// Says through the log whether the store held its entry.
tenon_status prepare_sign(void*, const tenon_node*, const tenon_environment* environment, void**,
                          tenon_error*) {
  const auto* store =
      static_cast<const tenon_store*>(environment->extension(environment, TENON_EXTENSION_STORE));
  size_t size = 0;
  const void* kept = store->find(environment, "greeting", &size);
  environment->log(environment, TENON_LOG_INFO, kept ? static_cast<const char*>(kept) : "nothing");
  if (kept == nullptr) store->put(environment, "greeting", "hello", sizeof "hello");
  return TENON_OK;
}

struct Sign {
  void run(RunContext& context) const {
    map_elements(context, [](float x) { return static_cast<float>((x > 0) - (x < 0)); });
  }
};

std::string open_unplugged() {
  fail(TENON_ERROR_NO_BACKEND, "its device is unplugged");
}

}  // namespace

extern "C" tenon_status tenon_plugin_entry(const tenon_host* host, tenon_error* error) {
  return guard(error, [&] {
    Plugin plugin(*host, "probe", "1.0.0");
    Backend probe = plugin.add_backend("probe", {.kind = TENON_BACKEND_ON_REQUEST});
    probe.add_kernel<Relu>("Relu", TENON_FLOAT32);
    probe.add_kernel<Abs>("Abs", TENON_FLOAT32, TENON_FORMAT_PLAIN);
    probe.add_kernel<Abs>("Abs", TENON_FLOAT32, TENON_FORMAT_CHANNELS_LAST);
    probe.add_kernel<Neg>("Neg", TENON_FLOAT32);

    static Sign stateless;
    tenon_creator sign = make_creator<Sign>("Sign", TENON_FLOAT32, TENON_FORMAT_PLAIN, 0);
    sign.prepare = prepare_sign;
    sign.release = nullptr;
    sign.user_data = &stateless;
    host->add_creator(host, "probe", &sign);

    Backend pairs = plugin.add_backend("pairs", {.kind = TENON_BACKEND_ON_REQUEST});
    pairs.add_kernel<CostlyRelu>("Relu", TENON_FLOAT32);
    pairs.add_kernel<ReluPair>("Subgraph", TENON_FLOAT32);

    plugin.add_backend("broken", {.kind = TENON_BACKEND_ON_REQUEST, .open = open_unplugged});
  });
}
