// The cpu plugin's entry point. It holds two backends: `cpu` and `reference`.
#include <tenon/plugin.hpp>

#include "common/isa.hpp"
#include "cpu/kernels.hpp"

TENON_PLUGIN("cpu", TENON_VERSION, plugin) {
  auto cpu = plugin.add_backend("cpu", {.open = tenon::common::describe_processor});
  tenon::cpu::add_dense_kernels(cpu);
  tenon::cpu::add_vector_kernels(cpu);
  tenon::cpu::add_integer_kernels(cpu);

  auto reference = plugin.add_backend(
      "reference", {.kind = TENON_BACKEND_LAST_RESORT,
                    .open = [] { return std::string("scalar code on one thread"); }});
  tenon::reference::add_kernels(reference);
}
