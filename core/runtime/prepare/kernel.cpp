// Calls a creator's functions and turns their failures into exceptions.
#include "core/runtime/prepare/kernel.hpp"

#include <algorithm>

#include "core/registry/node_view.hpp"
#include "core/runtime/host.hpp"
#include "core/schedule/assignment.hpp"

namespace tenon::core {
namespace {

/// Names need not differ, but places in the backend's list do.
std::string unique_name(const Creator& creator, const Node& node) {
  const std::span<const Creator> rivals = creator.backend->creators_for(node.op->name);
  const auto is_it = [&](const Creator& rival) { return &rival == &creator; };
  return fmt::format("{}#{}", creator.name,
                     std::find_if(rivals.begin(), rivals.end(), is_it) - rivals.begin());
}

}  // namespace

Kernel::Kernel(const Node& node, const Host& host, const char* candidate, bool is_lasting)
    : creator_(node.assignment->best().creator) {
  const tenon_creator& abi = creator_->abi;
  run_ = abi.run;
  handle_ = abi.user_data;
  environment_ = host.environment(*creator_->backend);
  if (abi.prepare == nullptr) return;

  const bool is_raster = node.assignment->way == Assignment::Way::raster;
  const Node raster = is_raster ? as_raster(node) : Node();
  NodeView view(is_raster ? raster : node);
  view.set_candidate(candidate);
  if (is_lasting) view.set_packer(unique_name(*creator_, view.node()));
  tenon_error error{};
  const tenon_status status =
      abi.prepare(abi.user_data, view.get(), environment_, &handle_, &error);
  if (status == TENON_ERROR_UNSUPPORTED) throw Declined(message_of(error));
  if (status != TENON_OK) fail_with(status, error);
}

Kernel::~Kernel() {
  const tenon_creator& abi = creator_->abi;
  if (abi.prepare != nullptr && abi.release != nullptr) abi.release(handle_);
}

Kernel::State Kernel::resize(tenon_resize_context& context) const {
  if (creator_->abi.resize == nullptr) return {};
  context.struct_size = sizeof context;
  context.environment = environment_;
  void* state = nullptr;
  tenon_error error;
  error.message[0] = '\0';
  const tenon_status status = creator_->abi.resize(handle_, &context, &state, &error);
  if (status != TENON_OK) fail_with(status, error);
  context.algorithm[sizeof context.algorithm - 1] = '\0';
  return State(state, {this});
}

void Kernel::ReleaseState::operator()(void* state) const {
  const auto release = kernel->creator_->abi.release_state;
  if (release != nullptr) release(kernel->handle_, state);
}

void Kernel::fail_with(tenon_status status, const tenon_error& error) const {
  creator_->backend->fail_with(status, error);
}

}  // namespace tenon::core
