// ArgReduce on bytes, along the last axis or the channels.
#include "common/cost.hpp"
#include "common/integer/runs.hpp"
#include "cpu/integer/kernels.hpp"

namespace tenon::cpu {
namespace {

class ByteSearch {
 public:
  static constexpr const char* name = "byte-search";

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    const sdk::Operand input = node.input(0);
    if (!common::integer::is_byte(input.dtype())) return offer.decline("the input is not 8-bit");
    const auto given = node.attribute<int64_t>("axis");
    const int64_t axis = given < 0 ? given + input.rank() : given;
    if (input.rank() < 1 || (axis != 1 && axis != input.rank() - 1)) {
      return offer.decline("takes the last axis or the channels");
    }
    const int64_t length = input.dims()[static_cast<size_t>(axis)];
    if (length < 1 || length >= 1 << 23) return offer.decline("the axis is not known to be short");
    if (axis != input.rank() - 1) offer.set_input_format(0, TENON_FORMAT_CHANNELS_LAST);
    const double nanoseconds = common::hint_count(node.output(0)) * row_nanoseconds(length);
    offer.set_cost(common::step_cost(nanoseconds, offer.thread_count()));
  }

  explicit ByteSearch(const sdk::Node& node)
      : axis_(node.attribute<int64_t>("axis")),
        flip_(common::integer::flip_of(node.input(0).dtype()) ^
              (node.attribute<std::string>("kind") == "max" ? 0 : UINT8_MAX)),
        prefers_last_(node.attribute<bool>("select_last_index")) {}

  void run(sdk::RunContext& context) const {
    const uint8_t* input = common::integer::bytes_of(context.input(0));
    const int64_t length = context.input(0).dim(axis_);
    const std::span<int64_t> output = context.output<int64_t>(0);
    const size_t grain = common::grain_for(row_nanoseconds(length));
    context.parallel_for(output.size(), grain, [&](size_t begin, size_t end) {
      common::integer::find_greatest(input + static_cast<int64_t>(begin) * length,
                                     static_cast<int64_t>(end - begin), length, flip_,
                                     prefers_last_, output.data() + begin);
    });
  }

 private:
  static double row_nanoseconds(int64_t length) {
    return 4 + common::arithmetic_nanoseconds(16 * static_cast<double>(length));
  }

  int64_t axis_;
  uint8_t flip_;
  bool prefers_last_;
};

}  // namespace

void add_byte_search(sdk::Backend& backend) {
  backend.add_kernel<ByteSearch>("ArgReduce", TENON_INT64);
}

}  // namespace tenon::cpu
