// A model that is ready to run: its steps and packed weights. Threads share it.
#pragma once

#include "core/import/import.hpp"
#include "core/limits/budget.hpp"
#include "core/options.hpp"
#include "core/passes/carry/pairs.hpp"
#include "core/runtime/plan/stage.hpp"
#include "core/store/entry.hpp"

namespace tenon::core {

class Loader;

class Model {
 public:
  /// An input, an output, or the input of a state.
  struct Endpoint {
    bool takes(std::span<const int64_t> dims) const;
    /// "[batch, 3, 224, 224]"
    std::string declared_shape() const;

    Port port;
    Facts facts;
    Dims hint;
    FirstShape first_shape = std::nullopt;  // of a state
  };

  /// `recorder` is told of what the store finds and is given, if the model is from a .tenon file.
  Model(const Reader& read, const Options& options, Recorder recorder = {});
  ~Model();

  const std::vector<Endpoint>& inputs() const { return inputs_; }
  const std::vector<Endpoint>& outputs() const { return outputs_; }
  /// Carried states are in neither of those two lists.
  const std::vector<Endpoint>& states() const { return states_; }
  const std::vector<std::pair<std::string, std::string>>& metadata() const { return metadata_; }
  const Program& program() const { return *program_; }
  size_t thread_count() const;
  /// Throws unless the model has opened a device of that backend.
  const Device& device(std::string_view backend) const;
  uint64_t seed() const { return seed_; }
  const Budget& budget() const { return *budget_; }

  /// Plans at the hint shapes, as far as those allow. One note for each of list_steps.
  std::vector<StepNote> explain() const;

 private:
  /// Schedules and prepares. Returns false if a creator declined to prepare: the graph is spent by
  /// then, and must be read again.
  bool build(ImportedModel imported, Loader& loader, const Options& options);
  void list_endpoints(const ImportedModel& imported, size_t state_count, const Options& options);

  std::shared_ptr<Budget> budget_;
  std::shared_ptr<Host> host_;
  std::unique_ptr<Program> program_;
  std::vector<Endpoint> inputs_;
  std::vector<Endpoint> outputs_;
  std::vector<Endpoint> states_;
  std::vector<std::pair<std::string, std::string>> metadata_;
  uint64_t seed_;
};

}  // namespace tenon::core
