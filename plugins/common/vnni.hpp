// Whether the processor has the dot product of bytes, which Highway 1.0 does not know.
#pragma once

namespace tenon::common {

/// Whether `vpdpbusd` runs on the vectors of vector_target(): AVX-512 VNNI, or AVX-VNNI for AVX2.
bool has_vnni();

}  // namespace tenon::common
