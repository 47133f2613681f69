/* Saves a float model as a quantised .tenon file. One thread at a time uses a quantizer. */
#ifndef TENON_QUANTIZE_H
#define TENON_QUANTIZE_H

#include <tenon/tenon.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tenon_quantizer tenon_quantizer;

TENON_EXPORT tenon_status tenon_quantizer_create(tenon_quantizer** quantizer);
TENON_EXPORT void tenon_quantizer_destroy(tenon_quantizer* quantizer);

/* key           value, with the default first
 * mode          static, dynamic, weights-int8 or weights-int4
 * calibration   mse, minmax or percentile: how `static` chooses ranges
 * percentile    99.999; each end of a range leaves at most the rest of the numbers outside
 * block-size    32; how many int4 weights share a scale
 * round-inputs  false or true: weight-only products may round their inputs to 8 bits
 * keep          a layer to leave in float: its name or its weight's, or a shell pattern. Adds up
 * keep-worst    0; how many further layers to leave in float, those of the largest error */
TENON_EXPORT tenon_status tenon_quantizer_set(tenon_quantizer* quantizer, const char* key,
                                              const char* value);

/* Copies the row-major elements of one input of a sample. Samples are numbered from 0 with no gaps,
 * and each needs all the model's inputs. `static` needs some; other modes use them to tell errors.
 */
TENON_EXPORT tenon_status tenon_quantizer_set_input(tenon_quantizer* quantizer, size_t sample,
                                                    const char* name, tenon_dtype dtype,
                                                    size_t rank, const int64_t* dims,
                                                    const void* data);

/* Called on the thread of tenon_quantizer_run. A stage's last call has `done` equal to `total`.
 * Returns 0 to go on. Anything else makes the run fail with TENON_ERROR_CANCELLED. */
typedef int32_t (*tenon_stage_callback)(void* user_data, const char* stage, size_t done,
                                        size_t total);
TENON_EXPORT tenon_status tenon_quantizer_set_progress(tenon_quantizer* quantizer,
                                                       tenon_stage_callback callback,
                                                       void* user_data);

/* Replaces `target` whole or not at all. `options`, which may be NULL, say how the model is read
 * and run. Unless `report` is NULL it gets JSON, valid until the quantizer runs again or ends:
 *   {layers: [{name, op, shape, dtype, float_bytes, bytes, weight_error, error}],
 *    outputs: [{name, error}]}
 * An error is the norm of a change over the float norm, or null if it was not measured. */
TENON_EXPORT tenon_status tenon_quantizer_run(tenon_quantizer* quantizer, const char* source,
                                              const char* target, const tenon_options* options,
                                              const char** report);

#ifdef __cplusplus
}
#endif

#endif /* TENON_QUANTIZE_H */
