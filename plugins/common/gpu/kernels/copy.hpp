// Launches that copy regions of a step's inputs to its output 0, in the widest words that fit.
#pragma once

#include <span>

#include "common/gpu/frame/launch.hpp"

namespace tenon::gpu {

/// In place of an input's number: a Raster's fill byte.
inline constexpr int32_t filling = -1;

/// Regions of up to six inputs share a launch.
void add_copies(Launches& launches, const sdk::ResizeContext& context,
                std::span<const tenon_region> regions);

/// Fills the whole output from the start of an input, or with the `filling`.
void add_whole_copy(Launches& launches, const sdk::ResizeContext& context, int32_t input);

/// The most elements of a dtype that fit one word and divide `count`.
int64_t elements_per_word(tenon_dtype dtype, int64_t count);

/// Defines W as the word that holds that many elements.
Source word_source(tenon_dtype dtype, int64_t elements);

}  // namespace tenon::gpu
