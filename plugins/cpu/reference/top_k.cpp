// TopK. The result is always sorted; of equal values the earlier comes first, and NaN is highest.
#include <algorithm>

#include "cpu/reference/kernels.hpp"
#include "cpu/reference/lines.hpp"
#include "cpu/reference/wide.hpp"

namespace tenon::reference {
namespace {

template <class Wide>
struct Entry {
  Wide value;
  int64_t index;
};

struct TopK {
  explicit TopK(const sdk::Node& node)
      : axis(node.attribute<int64_t>("axis")), wants_largest(node.attribute<bool>("largest")) {}

  void resize(sdk::ResizeContext& context) const {
    context.reserve_scratch(context.input(0).dim(axis) * sizeof(Entry<double>));
  }

  void run(sdk::RunContext& context) const {
    const Lines sources(context.input(0).dims(), axis);
    const Lines targets(context.output(0).dims(), axis);
    visit_wide(context.input(0).dtype(), [&]<class Wide>(Wide) {
      for (int64_t i = 0; i < sources.count(); ++i) select<Wide>(context, sources[i], targets[i]);
    });
  }

  template <class Wide>
  void select(const sdk::RunContext& context, const Line& source, const Line& target) const {
    const Reader<Wide> input(context.input(0));
    auto* entries = context.scratch<Entry<Wide>>();
    for (int64_t i = 0; i < source.size; ++i) entries[i] = {input[source[i]], i};
    std::partial_sort(entries, entries + target.size, entries + source.size,
                      [&](const Entry<Wide>& x, const Entry<Wide>& y) {
                        if (beats(x.value, y.value, /*is_max=*/true)) return wants_largest;
                        if (beats(y.value, x.value, /*is_max=*/true)) return !wants_largest;
                        return x.index < y.index;
                      });
    const Writer<Wide> values(context.output(0));
    for (int64_t i = 0; i < target.size; ++i) values.set(target[i], entries[i].value);
    if (!context.has_output(1)) return;
    const std::span<int64_t> indices = context.output<int64_t>(1);
    for (int64_t i = 0; i < target.size; ++i) indices[target[i]] = entries[i].index;
  }

  int64_t axis;
  bool wants_largest;
};

}  // namespace

void add_top_k(sdk::Backend& backend) {
  backend.add_kernel<TopK>("TopK", TENON_DTYPE_ANY);
}

}  // namespace tenon::reference
