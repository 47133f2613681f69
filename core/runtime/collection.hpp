// The tensors of a sequence, or an optional's one.
#pragma once

#include <span>

#include "core/graph/tensor.hpp"
#include "core/limits/budget.hpp"

namespace tenon::core {

/// It never changes. One that is made by appending or dropping at the end shares the list of the
/// one before, so that building a sequence item by item takes linear time and memory.
class Collection {
 public:
  explicit Collection(std::vector<TensorPtr> items)
      : count_(items.size()),
        list_(std::make_shared<List>(List{Charge(count_ * sizeof(TensorPtr)), std::move(items)})) {}

  /// Valid until the next insertion into any collection of the session.
  std::span<const TensorPtr> items() const { return std::span(list_->items).first(count_); }

  Collection with(ptrdiff_t position, TensorPtr item) const {
    const bool appends = position == std::ssize(items()) && count_ == list_->items.size();
    Collection longer = appends ? *this : copy();
    longer.list_->items.insert(longer.list_->items.begin() + position, std::move(item));
    ++longer.count_;
    return longer;
  }

  Collection without(ptrdiff_t position) const {
    const bool is_last = position + 1 == std::ssize(items());
    Collection shorter = is_last ? *this : copy();
    if (!is_last) shorter.list_->items.erase(shorter.list_->items.begin() + position);
    --shorter.count_;
    return shorter;
  }

 private:
  struct List {
    Charge charge;  // for the first items; a later one's own charge covers its place
    std::vector<TensorPtr> items;
  };

  Collection copy() const { return Collection({items().begin(), items().end()}); }

  size_t count_;
  std::shared_ptr<List> list_;
};

}  // namespace tenon::core
