// Hands a file to its reader, and what that makes of it to a run.
#include "targets.hpp"

#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <protozero/pbf_reader.hpp>
#include <tenon/sdk/tensor.hpp>

#include "cli/data/files.hpp"
#include "cli/data/npy.hpp"
#include "cli/data/onnx_writer.hpp"

namespace tenon::fuzz {
namespace {

namespace fs = std::filesystem;

uint64_t seed_of(std::string_view file) {
  return std::hash<std::string_view>()(file);
}

/// Lasts as long as the process.
class ScratchFolder {
 public:
  ScratchFolder() { fs::create_directories(path_); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  static fs::path path() {
    static const ScratchFolder folder;
    return folder.path_;
  }

 private:
  fs::path path_ = fs::temp_directory_path() / sdk::text("tenon-fuzz-", getpid());
};

void save(const fs::path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

/// From memory, whose end ASan guards; or by path, so that weights and a prepared section are
/// mapped.
bool exercise_file(std::string_view file, bool by_path, const Setting& setting,
                   const Feeds& feeds = {}) {
  const fs::path path = ScratchFolder::path() / "model";
  if (by_path) save(path, file);
  const auto load = [&](const tenon_options* options, tenon_model** model) {
    return by_path ? tenon_model_load(path.c_str(), options, model)
                   : tenon_model_load_bytes(file.data(), file.size(), options, model);
  };
  return exercise(load, setting, feeds, seed_of(file));
}

void add_feed(protozero::data_view message, Feeds& feeds) {
  constexpr uint32_t name_field = 8;
  protozero::pbf_reader fields(message);
  tenon_tensor* parsed = nullptr;
  if (!fields.next(name_field, protozero::pbf_wire_type::length_delimited)) return;
  const std::string name = fields.get_string();
  if (tenon_tensor_parse_onnx(message.data(), message.size(), &parsed) != TENON_OK) return;
  const sdk::Tensor tensor(*parsed);
  const size_t size = sdk::byte_size(tensor.dtype(), static_cast<size_t>(tensor.count()));
  feeds[name] = {tensor.dtype(),
                 {tensor.dims().begin(), tensor.dims().end()},
                 {tensor.bytes(), tensor.bytes() + size}};
  tenon_tensor_destroy(parsed);
}

Feeds read_feeds(std::string_view file) {
  Feeds feeds;
  try {
    protozero::pbf_reader fields(file.data(), file.size());
    while (fields.next(feed_field, protozero::pbf_wire_type::length_delimited)) {
      add_feed(fields.get_view(), feeds);
    }
    return feeds;
  } catch (const protozero::exception&) {
    return feeds;
  }
}

bool onnx_target(std::string_view file, const Setting& setting) {
  Setting all = setting;
  const bool has_cache = file.find("present") != file.npos && file.find("past") != file.npos;
  if (has_cache && seed_of(file) % 3 == 0) all["carry"] = "auto";
  return exercise_file(file, seed_of(file) % 7 == 0, all, read_feeds(file));
}

bool tflite_target(std::string_view file, const Setting& setting) {
  return exercise_file(file, seed_of(file) % 7 == 0, setting);
}

bool tenon_target(std::string_view file, const Setting& setting) {
  return exercise_file(file, seed_of(file) % 7 != 0, setting);
}

/// A model of one node, whose output is "y". Its inputs have been added.
Load from_node(cli::OnnxWriter writer, std::string_view op,
               const std::vector<std::string>& inputs) {
  writer.add_node(op, inputs, std::vector<std::string>{"y"}, {});
  writer.add_output("y", TENON_FLOAT32);
  return [bytes = writer.model()](const tenon_options* options, tenon_model** model) {
    return tenon_model_load_bytes(bytes.data(), bytes.size(), options, model);
  };
}

fs::path cache_folder() {
  return ScratchFolder::path() / "cache";
}

bool run_tuned() {
  cli::OnnxWriter writer;
  writer.add_input("x", TENON_FLOAT32, std::array<int64_t, 4>{1, 5, 3, 3});
  writer.add_constant("w", cli::Array(TENON_FLOAT32, std::array<int64_t, 4>{2, 5, 3, 3}));
  const Setting tuned = {
      {"backends", "bolt"}, {"tune", "fast"}, {"max-memory", "64M"}, {"cache-dir", cache_folder()}};
  return exercise(from_node(writer, "Conv", {"x", "w"}), tuned, {}, 0);
}

/// The file takes the place of the one that tuning wrote. Whatever it holds, the model must run.
bool cache_target(std::string_view file, const Setting& /*setting*/) {
  tuned_cache();
  save(*fs::directory_iterator(cache_folder()), file);
  if (!run_tuned()) report("a cache has stopped a model");
  return true;
}

/// As the command line does for an input of another dtype, and then as the indices of a Gather.
bool npy_target(std::string_view file, const Setting& setting) {
  Feeds feeds;
  try {
    const cli::Array array = cli::parse_npy(file);
    for (const auto& [name, dtype] : {std::pair("data", TENON_FLOAT32), {"indices", TENON_INT64}}) {
      const cli::Array converted = array.converted(dtype);
      feeds[name] = {dtype,
                     {converted.dims().begin(), converted.dims().end()},
                     {converted.bytes().begin(), converted.bytes().end()}};
    }
  } catch (const std::runtime_error&) {
    return false;
  }
  const std::vector<int64_t> open(std::min<size_t>(feeds["data"].dims.size(), TENON_MAX_RANK), -1);
  cli::OnnxWriter writer;
  for (const auto& [name, feed] : feeds) writer.add_input(name, feed.dtype, open);
  return exercise(from_node(writer, "Gather", {"data", "indices"}), setting, feeds, seed_of(file));
}

}  // namespace

Target find_target(std::string_view name) {
  if (name == "onnx") return onnx_target;
  if (name == "tflite") return tflite_target;
  if (name == "tenon") return tenon_target;
  if (name == "cache") return cache_target;
  return name == "npy" ? npy_target : nullptr;
}

const std::string& tuned_cache() {
  static const std::string file = [] {
    if (!run_tuned() || !fs::exists(cache_folder())) report("tuning wrote no cache");
    return cli::read_file(fs::directory_iterator(cache_folder())->path());
  }();
  return file;
}

const Setting& setting_for(std::string_view file) {
  return settings()[(seed_of(file) >> 32) % settings().size()];
}

}  // namespace tenon::fuzz
