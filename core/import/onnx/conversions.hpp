// How calls of ONNX's ops become the core's nodes, where the two differ.
#pragma once

#include "core/import/onnx/call.hpp"

namespace tenon::core::onnx {

/// Returns a value for each output that is wanted.
using Conversion = Values (*)(Call&);

// Ops whose meaning was different in an older opset. Each is given calls of such opsets alone.
Values upgrade_axes(Call& call);
Values upgrade_batch_normalization(Call& call);
Values upgrade_broadcast(Call& call);
Values upgrade_clip(Call& call);
Values upgrade_concat(Call& call);
Values upgrade_dft(Call& call);
Values upgrade_dropout(Call& call);
Values upgrade_grid_sample(Call& call);
Values upgrade_group_normalization(Call& call);
Values upgrade_pad(Call& call);
Values upgrade_prelu(Call& call);
Values upgrade_recurrent(Call& call);
Values upgrade_reshape(Call& call);
Values upgrade_roi_align(Call& call);
Values upgrade_scatter(Call& call);
Values upgrade_selu(Call& call);
Values upgrade_slice(Call& call);
Values upgrade_softmax(Call& call);
Values upgrade_split(Call& call);
Values upgrade_top_k(Call& call);
Values upgrade_upsample(Call& call);

// These take every opset.
Values convert_constant(Call& call);
Values convert_if(Call& call);
Values convert_loop(Call& call);
Values convert_max_pool(Call& call);
Values convert_max_unpool(Call& call);
Values convert_optional(Call& call);
Values convert_resize(Call& call);
Values convert_scan(Call& call);
Values convert_sequence_map(Call& call);
Values convert_split_to_sequence(Call& call);

}  // namespace tenon::core::onnx
