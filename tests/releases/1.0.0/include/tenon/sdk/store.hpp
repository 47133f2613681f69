// The host's store, which keeps what is costly to make.
#pragma once

#include <tenon/ext/store.h>
#include <tenon/sdk/environment.hpp>
#include <tenon/sdk/node.hpp>

#include <span>
#include <string>

namespace tenon::sdk {

class Store {
 public:
  explicit Store(const Environment& environment)
      : environment_(&environment.abi()),
        table_(static_cast<const tenon_store*>(
            environment_->extension(environment_, TENON_EXTENSION_STORE))) {}

  /// What is kept under a key, valid while the model lives; empty if nothing is.
  std::span<const std::byte> find(const std::string& key) const {
    size_t size = 0;
    const void* bytes =
        table_ == nullptr ? nullptr : table_->find(environment_, key.c_str(), &size);
    return {static_cast<const std::byte*>(bytes), size};
  }

  /// Copies the bytes, which may be kept for later processes.
  void put(const std::string& key, std::span<const std::byte> bytes) const {
    if (table_ != nullptr) table_->put(environment_, key.c_str(), bytes.data(), bytes.size());
  }

 private:
  friend class NodeStore;

  const tenon_environment* environment_;
  const tenon_store* table_;
};

/// One node's packed weights, which a prepared .tenon file holds. For a kernel's constructor.
///
/// The host tells entries apart by the device, the kernel class, the size, and the node with its
/// constants. `layout` names all else that the bytes depend on. They must be plain numbers, of
/// which any are safe to use.
class NodeStore {
 public:
  /// `node` is the kernel's own, or one of its parts.
  NodeStore(const Node& node, const Environment& environment) : node_(node), store_(environment) {}

  const Node& node() const { return node_; }

  /// Aligned to 64 and valid while the model lives; null if there are none.
  const void* find(const std::string& layout, size_t size) const {
    if (store_.table_ == nullptr) return nullptr;
    return store_.table_->find_packed(store_.environment_, &node_.abi(), layout.c_str(), size);
  }

  /// Costs nothing unless a file is being prepared.
  void put(const std::string& layout, std::span<const std::byte> bytes) const {
    if (store_.table_ == nullptr) return;
    store_.table_->put_packed(store_.environment_, &node_.abi(), layout.c_str(), bytes.data(),
                              bytes.size());
  }

 private:
  Node node_;
  Store store_;
};

}  // namespace tenon::sdk
