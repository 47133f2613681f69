// Launches that copy regions of a step's inputs to its output 0, in the widest words that fit.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "common/gpu/frame/launch.hpp"

namespace tenon::gpu {

/// In place of an input's number: a Raster's fill byte.
inline constexpr int32_t filling = -1;

/// The largest number of elements in whose multiples the region starts, runs and steps.
int64_t granule(const tenon_region& region);

/// The axis that is contiguous in the source, if the region is a transposition worth a launch.
const tenon_region_axis* transposed_axis(const tenon_region& region);

/// Is given some regions, and the inputs that they read in rising order.
using RegionVisitor =
    std::function<void(std::span<const tenon_region>, const std::vector<int32_t>&)>;

/// Parts the regions into sets that read no more inputs than a launch can take.
void visit_by_inputs(std::vector<tenon_region> regions, size_t most_inputs,
                     const RegionVisitor& visit);

/// Regions of up to six inputs share a launch.
void add_copies(Launches& launches, const sdk::ResizeContext& context,
                std::span<const tenon_region> regions,
                int64_t group_size = Launch::usual_group_size);

/// Fills the whole output from the start of an input, or with the `filling`.
void add_whole_copy(Launches& launches, const sdk::ResizeContext& context, int32_t input,
                    int64_t group_size = Launch::usual_group_size);

/// The most elements of a dtype that fit one word and divide `count`.
int64_t elements_per_word(tenon_dtype dtype, int64_t count);

/// Defines W as the word that holds that many elements.
Source word_source(tenon_dtype dtype, int64_t elements);

}  // namespace tenon::gpu
