// Finds the samples in a folder of calibration data.
#pragma once

#include <tenon/tenon.h>

#include <span>
#include <string>
#include <vector>

namespace tenon::cli {

/// A file for each of the model's inputs, in order.
using SampleFiles = std::vector<std::string>;

/// Searches the folder and those within it, in order of name, and fails if it finds none. For a
/// model of one input each file is a sample. Otherwise each folder is, with files that are named
/// after the inputs, or input_0, input_1 and so on.
std::vector<SampleFiles> find_samples(const std::string& folder, std::span<const tenon_port> ports);

}  // namespace tenon::cli
