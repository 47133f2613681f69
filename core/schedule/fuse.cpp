// Merges Elementwise nodes with one another and with their producers.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/registry/plugin.hpp"
#include "core/schedule/schedule.hpp"

namespace tenon::core {
namespace {

/// A longer expression gains nothing more, and would make merging a long chain quadratic.
constexpr size_t most_instructions = 64;
/// Joining takes time that is quadratic in an expression's inputs.
constexpr size_t most_epilogue = 4 * most_instructions;

/// The instruction of `node` that reads `value`, which becomes an input from `first_input` on.
int32_t read_input(Node& node, size_t first_input, const ValuePtr& value) {
  const auto begin = node.inputs.begin() + static_cast<ptrdiff_t>(first_input);
  const int64_t input = std::find(begin, node.inputs.end(), value) - node.inputs.begin();
  if (input == std::ssize(node.inputs)) node.inputs.push_back(value);
  for (size_t i = 0; i < node.expression.size(); ++i) {
    const tenon_instruction& earlier = node.expression[i];
    if (earlier.opcode == TENON_OP_INPUT && earlier.immediate.integer == input) {
      return static_cast<int32_t>(i);
    }
  }
  node.expression.push_back({TENON_OP_INPUT, value->dtype(), {-1, -1, -1}, {.integer = input}});
  return static_cast<int32_t>(node.expression.size() - 1);
}

/// `producer` followed by the expression of `consumer`, which reads its result.
Node joined(Node producer, const Node& consumer) {
  const ValuePtr link = producer.outputs[0];
  size_t first_input = 0;
  if (!producer.is("Elementwise")) {
    first_input = producer.op->inputs.most;
    producer.inputs.resize(first_input);
    producer.expression = {{TENON_OP_RESULT, link->dtype(), {-1, -1, -1}, {}}};
  }
  const auto link_position = static_cast<int32_t>(producer.expression.size() - 1);
  std::vector<int32_t> positions;
  for (tenon_instruction instruction : consumer.expression) {
    if (instruction.opcode == TENON_OP_INPUT) {
      const ValuePtr& value = consumer.inputs[static_cast<size_t>(instruction.immediate.integer)];
      positions.push_back(value == link ? link_position : read_input(producer, first_input, value));
      continue;
    }
    for (int32_t& argument : instruction.arguments) {
      if (argument >= 0) argument = positions[static_cast<size_t>(argument)];
    }
    positions.push_back(static_cast<int32_t>(producer.expression.size()));
    producer.expression.push_back(instruction);
  }
  // An input that is never read may still shape the result.
  for (const ValuePtr& value : consumer.inputs) {
    if (value != link) read_input(producer, first_input, value);
  }
  producer.expression.resize(static_cast<size_t>(positions.back()) + 1);
  producer.outputs = consumer.outputs;
  if (producer.name != consumer.name) producer.sources += "+" + consumer.sources;
  return producer;
}

/// Whether the consumer's result has the shape of its input `link` in every run.
bool keeps_shape(const Node& consumer, const ValuePtr& link) {
  const Facts& result = consumer.outputs[0]->facts;
  if (result.ranked && link->facts.ranked) return result.shape == link->facts.shape;
  return std::all_of(consumer.inputs.begin(), consumer.inputs.end(), [&](const ValuePtr& input) {
    return input == link || (input->facts.ranked && input->facts.rank() == 0);
  });
}

/// A small tensor that is broadcast is cheaper to compute once, apart.
bool can_merge(const Node& producer, const Node& consumer) {
  return producer.is("Elementwise") &&
         producer.expression.size() + consumer.expression.size() <= most_instructions &&
         product(producer.outputs[0]->hint.shape) == product(consumer.outputs[0]->hint.shape);
}

bool can_take_epilogue(const Node& producer, const Node& consumer) {
  const ValuePtr& link = producer.outputs[0];
  return consumer.expression.size() <= most_epilogue && producer.expression.empty() &&
         producer.op->inputs.most != Arity::many && !producer.op->data_dependent &&
         !producer.op->random && link->dtype() == consumer.outputs[0]->dtype() &&
         keeps_shape(consumer, link);
}

class Fuser {
 public:
  using Test = bool (*)(const Node& producer, const Node& consumer);

  Fuser(Graph& graph, const Tiers& tiers) : nodes_(&graph.nodes), tiers_(&tiers) {
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      producers_[graph.nodes[i].outputs[0].get()] = i;
      count_readers(graph.nodes[i], 1);
    }
    for (const ValuePtr& output : graph.outputs) ++readers_[output.get()];
  }

  /// The joined node takes the consumer's place, where all of its inputs are ready.
  void fuse(Test test) {
    for (Node& node : *nodes_) {
      while (is_live(node) && node.is("Elementwise") && absorb_producer(node, test)) {
      }
    }
  }

 private:
  static bool is_live(const Node& node) {
    return node.op != nullptr && node.assignment->way == Assignment::Way::kernel &&
           !node.assignment->at_resize;
  }

  void count_readers(const Node& node, int change) {
    std::unordered_set<const Value*> distinct;
    for (const ValuePtr& input : node.inputs) distinct.insert(input.get());
    for (const Value* input : distinct) readers_[input] += change;
  }

  /// The producers that nothing else reads, latest first: that one's result is still in cache.
  std::vector<size_t> private_producers(const Node& consumer) {
    std::vector<size_t> found;
    for (const ValuePtr& input : consumer.inputs) {
      const auto producer = producers_.find(input.get());
      if (producer == producers_.end() || readers_[input.get()] != 1) continue;
      const Node& node = (*nodes_)[producer->second];
      if (is_live(node) && node.outputs.size() == 1) found.push_back(producer->second);
    }
    std::sort(found.begin(), found.end(), std::greater<>());
    return found;
  }

  bool absorb_producer(Node& consumer, Test test) {
    for (const size_t index : private_producers(consumer)) {
      Node& producer = (*nodes_)[index];
      const Assignment& first = *producer.assignment;
      const Assignment& second = *consumer.assignment;
      if (first.tier > second.tier || !test(producer, consumer)) continue;

      Node fused = joined(producer, consumer);
      Assignment offers = tiers_->ask(fused, first.tier);
      if (offers.choices.empty()) continue;
      // The best kernel for the op alone may be one that takes no epilogue.
      const bool loses_best = offers.best().creator->backend != first.best().creator->backend;
      if (loses_best && offers.best().cost > first.best().cost + second.best().cost) continue;

      if (offers.refusals.empty()) offers.refusals = first.refusals;
      fused.assignment = std::make_shared<const Assignment>(std::move(offers));
      count_readers(producer, -1);
      count_readers(consumer, -1);
      count_readers(fused, 1);
      producer = {};
      consumer = std::move(fused);
      return true;
    }
    return false;
  }

  std::vector<Node>* nodes_;
  const Tiers* tiers_;
  std::unordered_map<const Value*, size_t> producers_;  // of each node's output 0
  std::unordered_map<const Value*, int> readers_;       // nodes, and the graph if it is an output
};

}  // namespace

void fuse_expressions(Graph& graph, const Tiers& tiers) {
  Fuser fuser(graph, tiers);
  fuser.fuse(can_merge);
  fuser.fuse(can_take_epilogue);
  std::erase_if(graph.nodes, [](const Node& node) { return node.op == nullptr; });
}

}  // namespace tenon::core
