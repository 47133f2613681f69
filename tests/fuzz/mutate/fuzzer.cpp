// tenon_fuzz --target=NAME [LIBFUZZER_FLAG]... [CORPUS]...: libFuzzer's entry points.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <span>

#include "fuzz/targets.hpp"
#include "mutators.hpp"
#include "tree.hpp"

namespace {

using namespace tenon::fuzz;

Target target = nullptr;
Mutator mutator = nullptr;

std::string_view as_text(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

size_t mutate(std::string file, std::string_view donor, uint8_t* result, size_t most, Dice& dice) {
  if (dice.one_in(25) || !mutator(file, donor, dice)) mutate_bytes(file);
  return file.copy(reinterpret_cast<char*>(result), most);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
  const std::map<std::string_view, Mutator> mutators = {{"onnx", mutate_onnx},
                                                        {"tflite", mutate_tflite},
                                                        {"tenon", mutate_tenon},
                                                        {"cache", mutate_cache},
                                                        {"npy", mutate_npy}};
  constexpr std::string_view flag = "--target=";
  for (std::string_view argument : std::span(*arguments, static_cast<size_t>(*count))) {
    if (!argument.starts_with(flag)) continue;
    argument.remove_prefix(flag.size());
    target = find_target(argument);
    if (target != nullptr) mutator = mutators.at(argument);
  }
  if (target == nullptr) {
    std::fputs("give --target=onnx, tflite, tenon, cache or npy\n", stderr);
    std::_Exit(2);
  }
  // libFuzzer counts coverage only in the libraries that are loaded by now.
  tenon_plugins* plugins = nullptr;
  tenon_plugins_find(nullptr, &plugins);
  tenon_plugins_destroy(plugins);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  target(as_text(data, size), setting_for(as_text(data, size)));
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  Dice dice(seed);
  return mutate(std::string(as_text(data, size)), {}, data, most, dice);
}

/// libFuzzer calls this as often as the mutator, but few grafts take.
extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* donor,
                                            size_t donor_size, uint8_t* result, size_t most,
                                            unsigned seed) {
  Dice dice(seed);
  return mutate(std::string(as_text(data, size)), as_text(donor, dice.one_in(5) ? donor_size : 0),
                result, most, dice);
}
// NOLINTEND(readability-identifier-naming)
