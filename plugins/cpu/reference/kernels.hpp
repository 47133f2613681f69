// The families of reference kernels, each of which has a file of its own.
#pragma once

#include <tenon/sdk/backend.hpp>

namespace tenon::reference {

void add_col2im(sdk::Backend& backend);
void add_convolutions(sdk::Backend& backend);
void add_cumulative_ops(sdk::Backend& backend);
void add_deform_conv(sdk::Backend& backend);
void add_determinant(sdk::Backend& backend);
void add_dft(sdk::Backend& backend);
void add_elementwise(sdk::Backend& backend);
void add_gathers(sdk::Backend& backend);
void add_grid_sample(sdk::Backend& backend);
void add_matmul(sdk::Backend& backend);
void add_mel_weight_matrix(sdk::Backend& backend);
void add_narrow_casts(sdk::Backend& backend);
void add_non_max_suppression(sdk::Backend& backend);
void add_non_zero(sdk::Backend& backend);
void add_pool(sdk::Backend& backend);
void add_random(sdk::Backend& backend);
void add_range(sdk::Backend& backend);
void add_raster(sdk::Backend& backend);
void add_reductions(sdk::Backend& backend);
void add_resize(sdk::Backend& backend);
void add_roi_pools(sdk::Backend& backend);
void add_scatters(sdk::Backend& backend);
void add_softmax(sdk::Backend& backend);
void add_tf_idf(sdk::Backend& backend);
void add_top_k(sdk::Backend& backend);
void add_unique(sdk::Backend& backend);

}  // namespace tenon::reference
