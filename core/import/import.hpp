// Reads a model file into a graph.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>

#include "core/graph/builder.hpp"

namespace tenon::core {

class MappedFile;

/// An input or output as the file declares it.
struct Port {
  std::string name;
  std::vector<std::string> dim_names;  // "batch" for a symbolic dimension, else ""
  /// Unchecked, with TENON_UNKNOWN for what is no number. It names the axes of an unknown rank.
  std::optional<Dims> declared = std::nullopt;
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
