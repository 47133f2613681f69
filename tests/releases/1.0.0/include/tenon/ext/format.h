/* The host's extension through which a backend defines formats of its own. */
#ifndef TENON_EXT_FORMAT_H
#define TENON_EXT_FORMAT_H

#include <tenon/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TENON_EXTENSION_FORMAT "tenon.format/1"

/* A way to store a tensor, of which the host knows only the size. It suits any known rank. Only
 * the backend's own kernels meet it: as output 0 if they are registered for it, which
 * TENON_FORMAT_ANY does not do, and as any operand for which their offer names it. All others,
 * Raster included, get a conversion through the plain format.
 *
 * The functions meet the dtypes and ranks that those kernels accepted, and no empty tensor. Any
 * thread. */
typedef struct tenon_format_definition {
  size_t struct_size;
  const char* name; /* reports call it "BACKEND.NAME" */
  void* user_data;  /* must stay valid for the life of the process */
  /* Not 0, and always the same for the same arguments. */
  size_t (*byte_size)(void* user_data, tenon_dtype dtype, int32_t rank, const int64_t* dims);
  /* From and to a dense plain tensor. Both tensors are in host memory, even if the backend has a
   * device: these serve constants and debuggers too. Each writes all that a reader may rely on, and
   * allocates nothing. */
  tenon_status (*pack)(void* user_data, const tenon_tensor* plain, const tenon_tensor* packed,
                       tenon_error* error);
  tenon_status (*unpack)(void* user_data, const tenon_tensor* packed, const tenon_tensor* plain,
                         tenon_error* error);
  /* Optional. Either conversion as a kernel of the backend, from input 0 to output 0, with its
   * threads or its queue. Without it, the host packs before it uploads and unpacks after it
   * downloads. */
  tenon_status (*convert)(void* user_data, const tenon_run_context* context, tenon_error* error);
} tenon_format_definition;

/* From tenon_host's `extension`, and under that table's rules. */
typedef struct tenon_formats {
  size_t struct_size;
  /* `backend` names one that this plugin has added. The number in `*format` holds for this process
   * alone, so it belongs in nothing that is stored. */
  tenon_status (*add)(const tenon_host* host, const char* backend,
                      const tenon_format_definition* definition, tenon_format* format);
} tenon_formats;

#ifdef __cplusplus
}
#endif

#endif /* TENON_EXT_FORMAT_H */
