// The list of the reference backend's kernels.
#include "cpu/kernels.hpp"

#include "cpu/reference/kernels.hpp"

namespace tenon::reference {

void add_kernels(sdk::Backend& backend) {
  add_col2im(backend);
  add_convolutions(backend);
  add_cumulative_ops(backend);
  add_deform_conv(backend);
  add_determinant(backend);
  add_dft(backend);
  add_elementwise(backend);
  add_gathers(backend);
  add_grid_sample(backend);
  add_matmul(backend);
  add_mel_weight_matrix(backend);
  add_narrow_casts(backend);
  add_non_max_suppression(backend);
  add_non_zero(backend);
  add_pool(backend);
  add_random(backend);
  add_range(backend);
  add_raster(backend);
  add_reductions(backend);
  add_resize(backend);
  add_roi_pools(backend);
  add_scatters(backend);
  add_softmax(backend);
  add_tf_idf(backend);
  add_top_k(backend);
  add_unique(backend);
}

}  // namespace tenon::reference
