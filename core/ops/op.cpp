// The table of built-in ops.
#include "core/ops/op.hpp"

#include <tenon/sdk/once.hpp>

#include <map>

#include "core/ops/microsoft/list.hpp"

namespace tenon::core {
namespace {

Ops list_ops() {
  Ops listed;
  add_primitive_ops(listed);
  add_pointwise_ops(listed);
  add_composite_ops(listed);
  add_microsoft_ops(listed);
  add_movement_ops(listed);
  add_control_ops(listed);

  std::map<std::string, Op*> by_name;
  for (Op& op : listed) {
    if (!by_name.emplace(op.name, &op).second) {
      fail(TENON_ERROR_INTERNAL, "the op {} is defined twice", op.name);
    }
  }
  Ops sorted;
  for (const auto& [name, op] : by_name) sorted.push_back(std::move(*op));
  return sorted;
}

}  // namespace

const Ops& builtin_ops() {
  return sdk::made_once([] { return list_ops(); });
}

const Op* find_builtin_op(std::string_view name) {
  const Ops& ops = builtin_ops();
  const auto found =
      std::partition_point(ops.begin(), ops.end(), [&](const Op& op) { return op.name < name; });
  return found != ops.end() && found->name == name ? &*found : nullptr;
}

}  // namespace tenon::core
