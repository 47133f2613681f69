// Walks a folder of calibration data.
#include "cli/samples.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

#include "cli/data/files.hpp"
#include "cli/failure.hpp"

namespace tenon::cli {
namespace {

using DataFiles = std::vector<std::filesystem::path>;

bool holds_input(const std::filesystem::path& file) {
  const std::string kind = extension(file);
  if (kind == ".pb") return !file.filename().string().starts_with("output_");
  return kind == ".npy" || kind == ".png" || kind == ".jpg" || kind == ".jpeg";
}

/// By folder. Hidden files and folders are passed over.
std::map<std::filesystem::path, DataFiles> list_data_files(const std::string& folder) {
  std::map<std::filesystem::path, DataFiles> found;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(folder, error), end;
       !error && entry != end; entry.increment(error)) {
    const std::filesystem::path& path = entry->path();
    if (path.filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (holds_input(path) && !entry->is_directory()) {
      found[path.parent_path()].push_back(path);
    }
  }
  if (error) bad_input(R"(cannot list "{}": {})", folder, error.message());
  return found;
}

SampleFiles one_for_each_input(const DataFiles& files, std::span<const tenon_port> ports) {
  SampleFiles sample;
  for (const tenon_port& port : ports) {
    const std::string numbered = fmt::format("input_{}", sample.size());
    const auto with_stem = [&](const std::string& stem) {
      return std::ranges::find_if(files, [&](const auto& file) { return file.stem() == stem; });
    };
    auto file = with_stem(port.name);
    if (file == files.end()) file = with_stem(numbered);
    if (file == files.end()) {
      bad_input(R"({0} has no file for input "{1}", such as {1}.npy or {2}.pb)",
                files[0].parent_path().string(), port.name, numbered);
    }
    sample.push_back(*file);
  }
  return sample;
}

}  // namespace

std::vector<SampleFiles> find_samples(const std::string& folder,
                                      std::span<const tenon_port> ports) {
  std::vector<SampleFiles> samples;
  for (auto& [parent, files] : list_data_files(folder)) {
    std::ranges::sort(files);
    if (ports.size() == 1) {
      for (const std::filesystem::path& file : files) samples.push_back({file.string()});
    } else {
      samples.push_back(one_for_each_input(files, ports));
    }
  }
  if (samples.empty()) bad_input(R"("{}" holds no .npy, .pb, PNG or JPEG file)", folder);
  return samples;
}

}  // namespace tenon::cli
