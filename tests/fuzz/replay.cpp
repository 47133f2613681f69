// tenon_replay FOLDER: gives each file in FOLDER/TARGET/ to that target, with every setting.
#include <filesystem>
#include <iostream>

#include "cli/data/files.hpp"
#include "targets.hpp"

int main(int count, char** arguments) {
  namespace fs = std::filesystem;
  using namespace tenon::fuzz;
  size_t replayed = 0;
  for (const auto& entry : fs::recursive_directory_iterator(count == 2 ? arguments[1] : "")) {
    const fs::path& path = entry.path();
    const Target target = find_target(path.parent_path().filename().string());
    if (target == nullptr) continue;
    std::cerr << path.string() << '\n';
    const std::string text = tenon::cli::read_file(path);
    const std::vector<char> file(text.begin(), text.end());  // with nothing after its end
    for (const Setting& setting : settings()) target({file.data(), file.size()}, setting);
    ++replayed;
  }
  std::cout << replayed << " files replayed\n";
  return replayed != 0 ? 0 : 1;
}
