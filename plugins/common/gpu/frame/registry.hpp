// Registers kernel classes, with the checks and the cost that all of them share.
//
// A class is as in tenon/sdk/kernel.hpp, but in place of `accept` it may have
//
//   static void consider(const sdk::Node&, sdk::Offer&, const Device&);
//   static constexpr bool only_moves_bytes = true;   // takes float64 on any device
//
// `consider` sees only nodes whose dtypes and expression the device can compute, and an offer whose
// cost is that of one launch that moves each operand once.
#pragma once

#include <tenon/sdk/kernel.hpp>

#include "common/gpu/frame/device.hpp"

namespace tenon::gpu {

/// The bytes of an operand, or of all of a node's, at their hint shapes.
double hint_bytes(const sdk::Operand& operand);
double hint_bytes(const sdk::Node& node);

class Registry {
 public:
  Registry(const tenon_host& host, const char* backend) : host_(&host), backend_(backend) {}

  template <class Kernel>
  void add(const char* op, tenon_dtype dtype = TENON_DTYPE_ANY,
           tenon_format format = TENON_FORMAT_PLAIN, int32_t priority = 0) const {
    static constexpr Terms terms = terms_of<Kernel>();
    add(sdk::make_creator<Kernel>(op, dtype, format, priority), terms);
  }

  /// For the dtypes that are computed in float32.
  template <class Kernel>
  void add_for_floats(const char* op, tenon_format format = TENON_FORMAT_PLAIN,
                      int32_t priority = 0) const {
    for (const tenon_dtype dtype : {TENON_FLOAT32, TENON_FLOAT16, TENON_BFLOAT16}) {
      add<Kernel>(op, dtype, format, priority);
    }
  }

 private:
  struct Terms {
    void (*consider)(const sdk::Node&, sdk::Offer&, const Device&) = nullptr;
    bool only_moves_bytes = false;
  };

  template <class Kernel>
  static constexpr Terms terms_of() {
    Terms terms;
    if constexpr (requires { &Kernel::consider; }) terms.consider = Kernel::consider;
    if constexpr (requires { Kernel::only_moves_bytes; }) {
      terms.only_moves_bytes = Kernel::only_moves_bytes;
    }
    return terms;
  }

  void add(tenon_creator creator, const Terms& terms) const;
  static tenon_status accept(void* user_data, const tenon_node* raw_node,
                             const tenon_environment* environment, tenon_offer* raw_offer,
                             tenon_error* error);

  const tenon_host* host_;
  const char* backend_;
};

}  // namespace tenon::gpu
