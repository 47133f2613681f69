// Changes a file so that it still gets past its format's syntax and checksums.
#pragma once

#include <string>
#include <string_view>

#include "fuzz/dice.hpp"

namespace tenon::fuzz {

/// `donor` is empty, or another file of which a part is to be taken. Returns false, and changes
/// nothing, if a file is too malformed to take apart.
using Mutator = bool (*)(std::string& file, std::string_view donor, Dice& dice);

bool mutate_onnx(std::string& file, std::string_view donor, Dice& dice);
bool mutate_tflite(std::string& file, std::string_view donor, Dice& dice);
bool mutate_tenon(std::string& file, std::string_view donor, Dice& dice);
bool mutate_cache(std::string& file, std::string_view donor, Dice& dice);
bool mutate_npy(std::string& file, std::string_view donor, Dice& dice);

}  // namespace tenon::fuzz
