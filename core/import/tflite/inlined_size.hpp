// Judges what a model comes to once its calls and shared fields are copied out, before any is.
#pragma once

#include "core/import/tflite/file.hpp"

namespace tenon::core::tflite {

/// A tensor that is an input or an output, and its name there if that is not the tensor's own.
using Ends = std::vector<std::pair<int64_t, std::string_view>>;

/// Where a run starts.
struct Entry {
  int64_t subgraph = 0;
  Ends inputs;
  Ends outputs;
};

/// One for each time that the operator's nodes hold that subgraph's.
Dims called_subgraphs(const schema::Operator& op);

/// Throws if that is past a limit. Each subgraph is measured once.
void check_inlined_size(const File& file, const Entry& entry);

}  // namespace tenon::core::tflite
