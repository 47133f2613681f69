// Gathers a model's inputs from the files that --input names.
#pragma once

#include "cli/arguments.hpp"
#include "cli/data/array.hpp"

namespace tenon::cli {

constexpr Flag input_flag{"input,i", "[NAME=]FILE",
                          ".npy, .pb, PNG or JPEG; unnamed ones go in the model's order", true};

/// What becomes of an input that has no file.
enum class Missing : uint8_t { fail, generate };

/// A .npy or .pb file, or a picture as the image flags say.
Array read_input(const std::string& path, const tenon_port& port, const Arguments& arguments);

/// One array for each of the model's inputs, in order.
std::vector<Array> gather_inputs(const Model& model, const Arguments& arguments, Missing missing);

/// The arrays must outlive the session's runs.
void bind_inputs(Session& session, std::span<const Array> inputs);

}  // namespace tenon::cli
