// The two passes of dynamic rounding, and the kernel for DynamicQuantizeLinear.
#include "common/integer/dynamic.hpp"

#include <cmath>

#include "common/cost.hpp"
#include "common/integer/kernels.hpp"
#include "common/integer/runs.hpp"

namespace tenon::common::integer {
namespace {

Coding coding_over(std::span<const Interval> parts) {
  Interval whole;
  for (const Interval& part : parts) {
    whole.low = std::min(whole.low, part.low);
    whole.high = std::isnan(part.high) ? part.high : std::max(whole.high, part.high);
  }
  Coding coding;
  if (whole.high != whole.low) coding.scale = (whole.high - whole.low) / UINT8_MAX;
  const float zero = std::nearbyint(-whole.low / coding.scale);
  coding.zero_point = zero > 0 ? static_cast<int32_t>(std::min<float>(zero, UINT8_MAX)) : 0;
  return coding;
}

struct DynamicQuantise {
  static constexpr const char* name = "dynamic-quantise";

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    if (node.input(0).dtype() != TENON_FLOAT32) return offer.decline("the input is not float32");
    const double nanoseconds = DynamicRounding::nanoseconds(hint_count(node.input(0)));
    offer.set_cost(step_cost(nanoseconds, offer.thread_count()));
  }

  static DynamicRounding resize(sdk::ResizeContext& context) { return DynamicRounding(context); }

  static void run(sdk::RunContext& context, const DynamicRounding& rounding) {
    const Coding coding = rounding.run(context, bytes_of(context.output(0)));
    context.output<float>(1)[0] = coding.scale;
    context.output<uint8_t>(2)[0] = static_cast<uint8_t>(coding.zero_point);
  }
};

}  // namespace

double DynamicRounding::nanoseconds(double count) {
  return traffic_nanoseconds(count * sizeof(float));
}

DynamicRounding::DynamicRounding(sdk::ResizeContext& context)
    : count_(context.input(0).count()),
      tasks_(task_count(nanoseconds(static_cast<double>(count_)) / 2, context.thread_count())),
      intervals_(context.reserve_scratch(tasks_ * sizeof(Interval))) {}

Coding DynamicRounding::run(sdk::RunContext& context, uint8_t* bytes) const {
  const auto* reals = context.input(0).data<const float>();
  const std::span intervals(context.scratch<Interval>(intervals_), tasks_);
  const auto start = [&](size_t task) {
    return count_ * static_cast<int64_t>(task) / static_cast<int64_t>(tasks_);
  };
  context.parallel_tasks(tasks_, [&](size_t task, size_t /*worker*/) {
    intervals[task] = find_interval(reals + start(task), start(task + 1) - start(task));
  });
  const Coding coding = coding_over(intervals);
  context.parallel_tasks(tasks_, [&](size_t task, size_t /*worker*/) {
    quantise(reals + start(task), start(task + 1) - start(task), coding, bytes + start(task));
  });
  return coding;
}

void add_dynamic_quantise(sdk::Backend& backend, tenon_format format) {
  backend.add_kernel<DynamicQuantise>("DynamicQuantizeLinear", TENON_UINT8, format);
}

}  // namespace tenon::common::integer
