// Writes a draft, and loads it as any user would before it takes its place.
#include "core/runtime/prepare/convert.hpp"

#include <filesystem>

#include "core/runtime/prepare/loader.hpp"
#include "core/runtime/prepare/model.hpp"
#include "core/store/file/writer.hpp"

namespace tenon::core {
namespace {

Reader file_reader(const std::string& path) {
  return [path](const ImportOptions& options, Workspace& workspace) {
    return import_file(path, options, workspace);
  };
}

}  // namespace

ImportedModel read_for_saving(const std::string& path, const Options& options) {
  Loader loader(options);
  auto& fold = loader.workspace().fold;
  bool is_deferred = false;
  if (fold) {
    fold = [&is_deferred, usual = fold](const Node& node) -> std::optional<Values> {
      if (!node.is("DequantizeLinear") || !node.inputs[0]->constant()) return usual(node);
      is_deferred = true;
      return std::nullopt;
    };
  }
  ImportedModel model = loader.read(file_reader(path));
  if (is_deferred) model.is_simplified = false;
  return model;
}

void save(ImportedModel model, const std::string& target, const Options& options, bool prepare) {
  FileWriter writer(target, model);
  model = {};
  Options later = options;  // the file holds the taps, the signature and the hints
  later.taps.clear();
  later.signature.clear();
  later.shapes.clear();
  if (prepare) {
    // Devices compile their programs when a plan is made.
    Model(file_reader(writer.draft_path()), later, writer.recorder(options.tune)).explain();
  } else {
    later.simplify = false;
    Loader(later).read(file_reader(writer.draft_path()));
  }
  writer.publish();
}

void convert(const std::string& source, const std::string& target, const Options& options,
             bool prepare) {
  ImportedModel model = read_for_saving(source, options);
  std::error_code absent;
  if (!model.tenon_file && std::filesystem::equivalent(source, target, absent)) {
    fail(TENON_ERROR_INVALID_ARGUMENT, "{} is the original model; write to another file", target);
  }
  save(std::move(model), target, options, prepare);
}

}  // namespace tenon::core
