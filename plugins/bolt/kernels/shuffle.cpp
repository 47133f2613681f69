// A channel shuffle that stays in blocks: each output block is permuted out of a few input blocks.
#include "bolt/kernels/kernels.hpp"
#include "bolt/layers/shuffle_pattern.hpp"
#include "bolt/planning/estimate.hpp"
#include "bolt/planning/forced.hpp"
#include "bolt/planning/split.hpp"
#include "bolt/simd/lane_moves.hpp"

namespace tenon::bolt {
namespace {

struct OutputBlock {
  struct Source {
    size_t input;
    int64_t block;
    LaneMap lanes;
  };

  void take(int64_t lane, const ChannelOrigin& origin) {
    auto source = std::find_if(sources.begin(), sources.end(), [&](const Source& other) {
      return other.input == origin.input && other.block == origin.channel / lanes();
    });
    if (source == sources.end()) {
      source = sources.insert(source, {origin.input, origin.channel / lanes()});
      source->lanes.fill(-1);
    }
    source->lanes[static_cast<size_t>(lane)] = static_cast<int32_t>(origin.channel % lanes());
  }

  size_t output;
  int64_t block;
  std::vector<Source> sources;
};

std::vector<OutputBlock> blocks_of(const std::vector<std::vector<ChannelOrigin>>& outputs) {
  std::vector<OutputBlock> blocks;
  for (size_t output = 0; output < outputs.size(); ++output) {
    for (int64_t channel = 0; const ChannelOrigin& origin : outputs[output]) {
      if (channel % lanes() == 0) blocks.push_back({output, channel / lanes()});
      blocks.back().take(channel++ % lanes(), origin);
    }
  }
  return blocks;
}

/// Strips of pixels leave each thread with the data that it made, and that it will read next.
Split split_pixels(const std::vector<OutputBlock>& blocks, sdk::Dims dims, size_t threads) {
  int64_t work = 0;
  for (const OutputBlock& block : blocks) work += 2 + 2 * std::ssize(block.sources);
  const int64_t pixels = sdk::product(dims.subspan(2));
  const auto task = [&](int64_t count, int64_t) { return vector_nanoseconds(work * (count + 8)); };
  return {{dims[0], pixels, pixels, Panels{1}, task}, threads};
}

class Shuffle {
 public:
  static constexpr const char* name = "shuffle";

  static void find(const sdk::Graph& graph) {
    if (is_forced("separate")) return;
    const Dataflow dataflow(graph);
    for (size_t i = 0; i < graph.size(); ++i) {
      const std::vector<size_t> nodes = find_shuffle(graph, dataflow, i);
      if (!nodes.empty()) graph.propose(nodes);
    }
  }

  static void accept(const sdk::Node& node, sdk::Offer& offer) {
    const auto outputs = trace_shuffle(node);
    if (!outputs) return offer.decline("is no channel shuffle");
    for (size_t i = 0; i < node.input_count(); ++i) {
      const bool is_data = node.input(i).dtype() == TENON_FLOAT32;
      offer.set_input_format(i, is_data ? blocked_format() : TENON_FORMAT_PLAIN);
    }
    for (size_t i = 0; i < node.output_count(); ++i) offer.set_output_format(i, blocked_format());
    const Split split =
        split_pixels(blocks_of(*outputs), node.output(0).hint(), offer.thread_count());
    offer.set_cost(is_forced("fused") ? 0 : split.nanoseconds());
  }

  explicit Shuffle(const sdk::Node& node) : blocks_(blocks_of(trace_shuffle(node).value())) {}

  Split resize(sdk::ResizeContext& context) const {
    return split_pixels(blocks_, context.output(0).dims(), context.thread_count());
  }

  void run(sdk::RunContext& context, const Split& split) const {
    split.run(context, [&](const Task& task, size_t /*worker*/) {
      for (const OutputBlock& block : blocks_) assemble(context, task, block);
    });
  }

 private:
  static float* strip_of(const sdk::Tensor& tensor, const Task& task, int64_t block) {
    const int64_t plane = task.unit * block_count(tensor.dim(1)) + block;
    const int64_t pixel = plane * sdk::product(tensor.dims().subspan(2)) + task.positions.begin;
    return tensor.data<float>() + pixel * lanes();
  }

  static void assemble(const sdk::RunContext& context, const Task& task, const OutputBlock& block) {
    float* output = strip_of(context.output(block.output), task, block.block);
    for (size_t first = 0; first < block.sources.size(); first += most_lane_sources) {
      std::array<LaneSource, most_lane_sources> pass{};
      const size_t count = std::min(pass.size(), block.sources.size() - first);
      for (size_t i = 0; i < count; ++i) {
        const OutputBlock::Source& source = block.sources[first + i];
        pass[i] = {strip_of(context.input(source.input), task, source.block), &source.lanes};
      }
      move_lanes(std::span(pass).first(count), task.positions.size(), first != 0, output);
    }
  }

  std::vector<OutputBlock> blocks_;
};

}  // namespace

void add_shuffle_kernel(sdk::Backend& backend) {
  backend.add_kernel<Shuffle>("Subgraph", TENON_FLOAT32, blocked_format());
}

}  // namespace tenon::bolt
