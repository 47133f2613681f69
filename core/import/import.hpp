// Reads a model file into a graph.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>

#include "core/ops/builder.hpp"

namespace tenon::core {

class MappedFile;

/// An input or output as the file declares it.
struct Port {
  std::string name;
  std::vector<std::string> dim_names;  // "batch" for a symbolic dimension, else ""
  /// Unchecked, with TENON_UNKNOWN for what is no number. It names the axes of an unknown rank.
  std::optional<Dims> declared = std::nullopt;
  /// An integer stands for (itself - zero_point) * scale. The scale is 0 if the file does not say.
  float scale = 0;
  int32_t zero_point = 0;
  /// For an input that the model itself declares a state: the output that feeds it, and its value
  /// in the first run, which is zeros if this is null.
  std::string fed_by = {};
  TensorPtr initial = nullptr;
};

struct ImportedModel {
  Graph graph;
  std::vector<Port> inputs;  // in the order of the graph's
  std::vector<Port> outputs;
  std::vector<std::pair<std::string, std::string>> metadata;
  bool is_simplified = false;
  /// Null unless it comes from a .tenon file that was named by its path.
  std::shared_ptr<const MappedFile> tenon_file;
};

struct ImportOptions {
  /// Likeliest shapes by input name. One that names no input, or contradicts the file, is an error.
  std::map<std::string, Dims> hints;
  /// Values of the main graph that become further outputs.
  std::vector<std::string> taps;
  /// Finds a plugin's op by "domain::Name"; null if there is none.
  std::function<const Op*(std::string_view)> find_custom_op;
  /// The entry point of a TFLite model; empty for its first subgraph.
  std::string signature = {};
};

/// Reads a model, by import_file or import_bytes.
using Reader = std::function<ImportedModel(const ImportOptions&, Workspace&)>;

/// The file is mapped, and weights refer to the mapping.
ImportedModel import_file(const std::string& path, const ImportOptions& options,
                          Workspace& workspace);
/// Weights are copied one by one, so that each can be freed once it is packed.
ImportedModel import_bytes(std::span<const std::byte> bytes, const ImportOptions& options,
                           Workspace& workspace);

/// A serialised ONNX TensorProto.
TensorPtr parse_onnx_tensor(std::span<const std::byte> bytes);

}  // namespace tenon::core
