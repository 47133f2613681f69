// Turns a kernel class into the ABI's creator.
//
// A kernel class needs `run`; the rest is optional.
//
//   struct Kernel {
//     static constexpr const char* name = "conv-direct";   // for reports
//     static constexpr bool takes_epilogue = true;
//     static constexpr bool takes_quantised = true;
//     static void accept(const Node&, Offer&);
//     Kernel(const Node&);  or  Kernel(const Node&, const Environment&);   // once a model
//     State resize(ResizeContext&) const;                  // once a plan; may return void
//     void run(RunContext&, const State&) const;           // or run(RunContext&)
//
//     // For `--tune`: the constructor then finds one of these in Node::candidate().
//     static std::vector<std::string> candidates(const Node&, const Environment&,
//                                                tenon_tune_effort);
//     static void find(const Graph&);                      // for the op "Subgraph"
//   };
#pragma once

#include <tenon/ext/subgraph.h>
#include <tenon/ext/tune.h>
#include <tenon/plugin.h>
#include <tenon/sdk/context.hpp>

#include <type_traits>
#include <utility>

namespace tenon::sdk {
namespace detail {

template <class Kernel>
concept Resizes =
    requires(const Kernel& kernel, ResizeContext& context) { kernel.resize(context); };

template <class Kernel>
struct StateOf {
  using Type = void;
};

template <Resizes Kernel>
struct StateOf<Kernel> {
  using Type = decltype(std::declval<const Kernel&>().resize(std::declval<ResizeContext&>()));
};

template <class Kernel>
struct Thunks {
  using State = typename StateOf<Kernel>::Type;

  static tenon_status accept(void* /*user_data*/, const tenon_node* node,
                             const tenon_environment* environment, tenon_offer* raw,
                             tenon_error* error) {
    Offer offer(*raw, environment->thread_count);
    const tenon_status status = guard(error, [&] { Kernel::accept(Node(*node), offer); });
    if (status != TENON_OK || !offer.declined()) return status;
    return tenon_fail(error, TENON_ERROR_UNSUPPORTED, offer.refusal().c_str());
  }

  static tenon_status prepare(void* /*user_data*/, const tenon_node* node,
                              const tenon_environment* environment, void** kernel,
                              tenon_error* error) {
    return guard(error, [&] {
      if constexpr (std::is_constructible_v<Kernel, Node, Environment>) {
        *kernel = new Kernel(Node(*node), Environment(*environment));
      } else if constexpr (std::is_constructible_v<Kernel, Node>) {
        *kernel = new Kernel(Node(*node));
      } else {
        *kernel = new Kernel();
      }
    });
  }

  static tenon_status resize(const void* kernel, tenon_resize_context* raw, void** state,
                             tenon_error* error) {
    return guard(error, [&] {
      ResizeContext context(*raw);
      if constexpr (std::is_void_v<State>) {
        static_cast<const Kernel*>(kernel)->resize(context);
      } else {
        *state = new State(static_cast<const Kernel*>(kernel)->resize(context));
      }
    });
  }

  static tenon_status run(const void* kernel, const void* state, const tenon_run_context* raw,
                          tenon_error* error) {
    return guard(error, [&] {
      RunContext context(*raw);
      if constexpr (std::is_void_v<State>) {
        static_cast<const Kernel*>(kernel)->run(context);
      } else {
        static_cast<const Kernel*>(kernel)->run(context, *static_cast<const State*>(state));
      }
    });
  }

  static void release_state(const void* /*kernel*/, void* state) {
    delete static_cast<State*>(state);
  }

  static void release(void* kernel) { delete static_cast<Kernel*>(kernel); }

  static tenon_status list(void* /*user_data*/, const tenon_node* node,
                           const tenon_environment* environment, const tenon_candidates* raw,
                           tenon_error* error) {
    return guard(error, [&] {
      const auto names = Kernel::candidates(Node(*node), Environment(*environment), raw->effort);
      for (const std::string& name : names) raw->add(raw, name.c_str());
    });
  }

  static tenon_status find(void* /*user_data*/, const tenon_graph* graph, tenon_error* error) {
    return guard(error, [&] { Kernel::find(Graph(*graph)); });
  }

  static const void* extension(void* /*user_data*/, [[maybe_unused]] const char* name) {
    if constexpr (requires { &Kernel::candidates; }) {
      static constexpr tenon_tune table{sizeof table, list};
      if (std::string_view(name) == TENON_EXTENSION_TUNE) return &table;
    }
    if constexpr (requires(const Graph& graph) { Kernel::find(graph); }) {
      static constexpr tenon_subgraph table{sizeof table, find};
      if (std::string_view(name) == TENON_EXTENSION_SUBGRAPH) return &table;
    }
    return nullptr;
  }
};

}  // namespace detail

template <class Kernel>
tenon_creator make_creator(const char* op, tenon_dtype dtype, tenon_format format,
                           int32_t priority) {
  using Thunks = detail::Thunks<Kernel>;
  tenon_creator creator{};
  creator.struct_size = sizeof creator;
  creator.op = op;
  creator.dtype = dtype;
  creator.format = format;
  creator.priority = priority;
  creator.prepare = Thunks::prepare;
  creator.run = Thunks::run;
  creator.release = Thunks::release;
  creator.extension = Thunks::extension;
  if constexpr (requires { *Kernel::name; }) creator.name = Kernel::name;
  if constexpr (requires { Kernel::takes_epilogue; }) {
    creator.flags = Kernel::takes_epilogue ? TENON_CREATOR_EPILOGUE : 0;
  }
  if constexpr (requires { Kernel::takes_quantised; }) {
    creator.flags |= Kernel::takes_quantised ? TENON_CREATOR_QUANTISED : 0;
  }
  if constexpr (requires { &Kernel::accept; }) creator.accept = Thunks::accept;
  if constexpr (detail::Resizes<Kernel>) creator.resize = Thunks::resize;
  if constexpr (!std::is_void_v<typename Thunks::State>) {
    creator.release_state = Thunks::release_state;
  }
  return creator;
}

}  // namespace tenon::sdk
