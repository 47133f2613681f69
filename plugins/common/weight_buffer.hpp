// Packed weights: mapped from a prepared file if it has them, and otherwise packed now.
#pragma once

#include <tenon/sdk/store.hpp>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace tenon::common {

/// What WeightBuffer does for any type of element.
std::shared_ptr<const void> find_or_pack(const sdk::NodeStore& store, const std::string& layout,
                                         size_t count, size_t element_size,
                                         const std::function<void(void*)>& pack);

/// Read-only and aligned to a cache line. Buffers lie side by side in huge pages where the system
/// has them: weights then stream with few TLB misses and fill every set of the L2 cache evenly.
template <class Element>
class WeightBuffer {
 public:
  WeightBuffer() = default;

  /// Unless the store has them, `pack(Element*)` fills `count` elements that start as zero; only it
  /// should read the node's constants. sdk::NodeStore says what `layout` must tell apart.
  template <class Pack>
  WeightBuffer(const sdk::NodeStore& store, const std::string& layout, int64_t count,
               const Pack& pack)
      : elements_(find_or_pack(store, layout, static_cast<size_t>(count), sizeof(Element),
                               [&](void* target) { pack(static_cast<Element*>(target)); })) {}

  const Element* data() const { return static_cast<const Element*>(elements_.get()); }

 private:
  std::shared_ptr<const void> elements_;
};

}  // namespace tenon::common
