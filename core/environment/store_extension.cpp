// The host's side of tenon_store.
#include <tenon/ext/store.h>

#include "core/environment/host.hpp"
#include "core/registry/node_view.hpp"
#include "core/store/fingerprint.hpp"

namespace tenon::core {

/// None of these can report a failure, and an entry may be forgotten at any time.
struct Host::StoreCalls {
  static EntryName opaque_name(const Loan& loan, const char* key) {
    return {EntryKind::opaque, loan.host->store_scope(*loan.backend), key};
  }

  /// Nothing where packed weights are neither read nor written, which spares ordinary loads.
  static std::optional<EntryName> packed_name(const Loan& loan, const tenon_node* node,
                                              const char* layout, size_t size) {
    const NodeView& view = NodeView::of(node);
    const PreparedSection* prepared = loan.host->store_.prepared();
    if (prepared == nullptr || view.packer().empty()) return std::nullopt;
    return EntryName{EntryKind::packed, loan.host->store_scope(*loan.backend),
                     fmt::format("{} {:016x} {} {}", view.packer(),
                                 fingerprint(view.node(), prepared->file()), size, layout)};
  }

  static const void* find(const tenon_environment* environment, const char* key, size_t* size) {
    const Loan& loan = Loan::of(environment);
    std::span<const std::byte> bytes;
    tenon_error ignored;
    sdk::guard(&ignored, [&] { bytes = loan.host->store_.find(opaque_name(loan, key)); });
    *size = bytes.size();
    return bytes.data();
  }

  static void put(const tenon_environment* environment, const char* key, const void* bytes,
                  size_t size) {
    const Loan& loan = Loan::of(environment);
    tenon_error ignored;
    sdk::guard(&ignored, [&] {
      loan.host->store_.put(opaque_name(loan, key), {static_cast<const std::byte*>(bytes), size});
    });
  }

  static const void* find_packed(const tenon_environment* environment, const tenon_node* node,
                                 const char* layout, size_t size) {
    const Loan& loan = Loan::of(environment);
    std::span<const std::byte> bytes;
    tenon_error ignored;
    sdk::guard(&ignored, [&] {
      const std::optional<EntryName> name = packed_name(loan, node, layout, size);
      if (name) bytes = loan.host->store_.find(*name);
    });
    return bytes.size() == size ? bytes.data() : nullptr;
  }

  static void put_packed(const tenon_environment* environment, const tenon_node* node,
                         const char* layout, const void* bytes, size_t size) {
    const Loan& loan = Loan::of(environment);
    tenon_error ignored;
    sdk::guard(&ignored, [&] {
      const std::optional<EntryName> name = packed_name(loan, node, layout, size);
      if (name) loan.host->store_.put(*name, {static_cast<const std::byte*>(bytes), size});
    });
  }
};

const tenon_store& Host::store_table() {
  static constexpr tenon_store table{sizeof table, StoreCalls::find, StoreCalls::put,
                                     StoreCalls::find_packed, StoreCalls::put_packed};
  return table;
}

}  // namespace tenon::core
