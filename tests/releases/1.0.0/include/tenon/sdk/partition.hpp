// Registers a kernel class that compiles partitions of a model; tenon_partition says how it is
// used.
//
// The class is one of kernel.hpp, whose nodes have parts. It has one more function, which gives the
// reason why it does not support a node, or nothing if it does:
//
//   static std::string objection(const Node&, const Environment&);
//
// Its constructor may still decline, with fail(TENON_ERROR_UNSUPPORTED, reason).
#pragma once

#include <tenon/ext/partition.h>
#include <tenon/sdk/backend.hpp>

#include <string>
#include <string_view>

namespace tenon::sdk {
namespace detail {

template <class Kernel>
struct PartitionThunks {
  static tenon_status supports(void* /*user_data*/, const tenon_node* node,
                               const tenon_environment* environment, tenon_error* error) {
    std::string reason;
    const tenon_status status =
        guard(error, [&] { reason = Kernel::objection(Node(*node), Environment(*environment)); });
    return reason.empty() ? status : tenon_fail(error, TENON_ERROR_UNSUPPORTED, reason.c_str());
  }

  static const void* extension(void* user_data, const char* name) {
    static constexpr tenon_partition table{sizeof table, supports};
    if (std::string_view(name) == TENON_EXTENSION_PARTITION) return &table;
    return Thunks<Kernel>::extension(user_data, name);
  }
};

}  // namespace detail

template <class Kernel>
void add_partition_kernel(const Backend& backend, tenon_dtype dtype,
                          tenon_format format = TENON_FORMAT_PLAIN, int32_t priority = 0) {
  tenon_creator creator = make_creator<Kernel>("Subgraph", dtype, format, priority);
  creator.extension = detail::PartitionThunks<Kernel>::extension;
  backend.host().add_creator(&backend.host(), backend.name().c_str(), &creator);
}

}  // namespace tenon::sdk
