// Calls a creator's functions and turns their failures into exceptions.
#include "core/runtime/prepare/kernel.hpp"

#include <algorithm>
#include <optional>

#include "core/environment/host.hpp"
#include "core/registry/node_view.hpp"
#include "core/schedule/assignment.hpp"
#include "core/system/float_mode.hpp"

namespace tenon::core {
namespace {

/// Names need not differ, but places in the backend's list do.
std::string unique_name(const Creator& creator, const Node& node) {
  const std::span<const Creator> rivals = creator.backend->creators_for(node.op->name);
  const auto is_it = [&](const Creator& rival) { return &rival == &creator; };
  return fmt::format("{}#{}", creator.name,
                     std::find_if(rivals.begin(), rivals.end(), is_it) - rivals.begin());
}

/// Such a kernel uses each operand many times, so that a few subnormals would slow it tenfold. Any
/// other keeps them, since a quotient, a logarithm or a comparison can make much of one.
bool sums_float_products(const Node& node) {
  if (node.is("Subgraph")) return std::ranges::any_of(node.bodies[0].nodes, sums_float_products);
  if (node.is("Linear") && node.attributes.string("rounding") != "none") return false;
  const std::initializer_list<std::string_view> products = {
      "Conv", "ConvTranspose", "MatMul", "Gemm", "Linear", "ScaledAttention", "LSTM", "GRU", "RNN"};
  return std::ranges::count(products, node.op->name) != 0 && sdk::is_float(node.inputs[0]->dtype());
}

}  // namespace

Kernel::Kernel(const Node& node, const Host& host, const char* candidate, bool is_lasting)
    : creator_(node.assignment->best().creator),
      flushes_subnormals_(creator_->backend->abi.kind == TENON_BACKEND_CPU &&
                          sums_float_products(node)) {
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
  creator_->backend->check(status, error);
}

Kernel::~Kernel() {
  const tenon_creator& abi = creator_->abi;
  if (abi.prepare == nullptr || abi.release == nullptr) return;
  if (!creator_->backend->is_inherited()) abi.release(handle_);
}

Kernel::State Kernel::resize(tenon_resize_context& context) const {
  if (creator_->abi.resize == nullptr) return {};
  creator_->backend->refuse_if_inherited();
  context.struct_size = sizeof context;
  context.environment = environment_;
  void* state = nullptr;
  tenon_error error;
  error.message[0] = '\0';
  creator_->backend->check(creator_->abi.resize(handle_, &context, &state, &error), error);
  context.algorithm[sizeof context.algorithm - 1] = '\0';
  return State(state, {this});
}

void Kernel::run(const State& state, tenon_run_context& context) const {
  context.struct_size = sizeof context;
  context.environment = environment_;
  tenon_error error;
  error.message[0] = '\0';
  std::optional<FloatScope> flushing;
  if (flushes_subnormals_) flushing.emplace(FloatMode::flushing());
  creator_->backend->check(run_(handle_, state.get(), &context, &error), error);
}

void Kernel::ReleaseState::operator()(void* state) const {
  const Creator& creator = kernel->creator();
  if (creator.abi.release_state == nullptr || creator.backend->is_inherited()) return;
  creator.abi.release_state(kernel->handle_, state);
}

}  // namespace tenon::core
