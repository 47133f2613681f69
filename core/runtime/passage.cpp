// Finds a plan's passages, and the recording that suits a run's addresses.
#include "core/runtime/passage.hpp"

#include <algorithm>
#include <set>

#include "core/ops/op.hpp"

namespace tenon::core {
namespace {

/// A transfer touches the host's memory, a random op has a new seed in each run, and a
/// data-dependent op waits for its shapes. The frame must learn when a cache's entries are saved.
bool is_recordable(const Task& task) {
  const Op& op = *task.step->node.op;
  return task.device != nullptr && task.device->can_record() && task.step->kernel && !op.random &&
         !op.data_dependent && !task.saves;
}

std::vector<Passage> find_passages(const Stage& stage) {
  const std::vector<Task>& tasks = stage.tasks;
  std::vector<Passage> passages;
  for (size_t first = 0; first < tasks.size();) {
    size_t end = first;
    while (end < tasks.size() && is_recordable(tasks[end]) &&
           tasks[end].device == tasks[first].device && (end == first || !tasks[end].follows_gap)) {
      ++end;
    }
    if (end - first >= 2) passages.emplace_back(stage, first, end);
    first = std::max(end, first + 1);
  }
  return passages;
}

/// Moves the first entry that satisfies `is_wanted` to the front.
template <class Entries, class Predicate>
bool bring_forward(Entries& entries, const Predicate& is_wanted) {
  const auto found = std::find_if(entries.begin(), entries.end(), is_wanted);
  if (found == entries.end()) return false;
  std::rotate(entries.begin(), found, found + 1);
  return true;
}

}  // namespace

Passage::Passage(const Stage& stage, size_t first, size_t end)
    : first_(first), end_(end), device_(stage.tasks[first].device) {
  // Scratch memory is in the arena.
  std::set<Base> bases = {first_arena_base + static_cast<Base>(device_->space())};
  for (const Task& task : std::span(stage.tasks).subspan(first, end - first)) {
    for (size_t i = 0; i < task.input_count + task.output_count; ++i) {
      const PlannedTensor& operand = stage.operands[task.first_operand + i];
      if (operand.tensor.on_device != nullptr) bases.insert(operand.base);
    }
  }
  used_bases_.assign(bases.begin(), bases.end());
}

bool Passage::find(std::span<const Address> bases) {
  return bring_forward(takes_, [&](const Take& take) {
    return std::equal(used_bases_.begin(), used_bases_.end(), take.addresses.begin(),
                      [&](Base base, const Address& address) { return bases[base] == address; });
  });
}

Recording& Passage::make_room(std::span<const Address> bases) {
  if (takes_.size() < most_takes) takes_.push_back({std::vector<Address>(used_bases_.size())});
  std::rotate(takes_.begin(), takes_.end() - 1, takes_.end());
  Take& take = takes_.front();
  for (size_t i = 0; i < used_bases_.size(); ++i) take.addresses[i] = bases[used_bases_[i]];
  return take.recording;
}

std::span<Passage> Passages::of(size_t start, const std::shared_ptr<const Stage>& stage) {
  const auto records = [](const Device* device) { return device && device->can_record(); };
  if (std::none_of(stage->devices.begin(), stage->devices.end(), records)) return {};
  std::vector<Entry>& entries = entries_[start];
  if (bring_forward(entries, [&](const Entry& entry) { return entry.stage == stage; })) {
    return entries.front().passages;
  }
  if (entries.size() == PlanCache::capacity) entries.pop_back();
  entries.insert(entries.begin(), {stage, find_passages(*stage)});
  return {};
}

}  // namespace tenon::core
