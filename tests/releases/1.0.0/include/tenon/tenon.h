/* Tenon's C API: load a model, make a session, set inputs, run, read outputs.
 *
 * A function that can fail returns a tenon_status, and tenon_last_error() then gives the cause.
 * Options and sessions are used by one thread at a time; models, pools and plugin lists by any
 * number. Structs that the library returns belong to the object that they came from, and grow only
 * at their end. Statuses, dtypes and tenon_tensor are shared with the plugin ABI; a later version
 * may add statuses and dtypes. No callback may throw or longjmp.
 *
 * A call copies the strings, dimensions and options that it keeps. One that fails to make an object
 * sets its handle to NULL, and destroying NULL does nothing. */
#ifndef TENON_TENON_H
#define TENON_TENON_H

#include <tenon/plugin.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tenon_options tenon_options;
typedef struct tenon_pool tenon_pool;
typedef struct tenon_model tenon_model;
typedef struct tenon_session tenon_session;
typedef struct tenon_plugins tenon_plugins;

/* "major.minor.patch" */
TENON_EXPORT const char* tenon_version(void);
/* The message of this thread's latest failure; valid until its next. */
TENON_EXPORT const char* tenon_last_error(void);
/* "invalid input" */
TENON_EXPORT const char* tenon_status_name(tenon_status status);
/* "float32" */
TENON_EXPORT const char* tenon_dtype_name(tenon_dtype dtype);
/* 0 for a number that is no dtype. */
TENON_EXPORT size_t tenon_dtype_bits(tenon_dtype dtype);

/* ---- Options --------------------------------------------------------------------------------- */

TENON_EXPORT tenon_status tenon_options_create(tenon_options** options);
TENON_EXPORT void tenon_options_destroy(tenon_options* options);

/* Keys are the command line's flags. Those marked + add to a list; the others replace.
 *
 *   backends      "a,b": preference order; `cpu` and `reference` follow
 *   strict        "true" or "false": a step outside `backends` is an error, shape arithmetic aside
 *   signature     the entry point of a TFLite model, whose names the inputs and outputs then have
 *   threads       "4"; "0", the default, is one for each CPU that the process may use
 *   precision     "fp32", "fp16" or "bf16"
 *   shape       + "NAME=1x3x224x224": the likeliest shape of an input; other shapes still run
 *   plugin      + a plugin's file, which comes before all that are searched for and must load
 *   plugin-dir  + a folder to search before TENON_PLUGIN_PATH and the library's own
 *   discover      "true" or "false": search TENON_PLUGIN_PATH and the library's own folder
 *   cache-dir     a folder for tuning results; without one, nothing is written
 *   tune          "off", "fast" or "exhaustive"
 *   prepared      how far a prepared .tenon file is believed: "auto", "check", "trust" or "ignore"
 *   simplify      "true" or "false": rewrite and fuse the graph
 *   tap         + the name of an intermediate value, which becomes a further output
 *   option      + "opencl.device=1": an option of one backend
 *   resident      "true" or "false": inputs and outputs that a device reads or makes stay on it
 *   carry       + "OUTPUT=INPUT": a state, which each session feeds from one run to the next. A *
 *                 stands for the same text in both names. "auto" finds the usual pairs
 *   seed          a whole number for the random ops that have no seed of their own
 *
 * Past one of these limits a call fails with TENON_ERROR_LIMIT. "none" is the highest value.
 *
 *   max-rank      the axes of a tensor: 16 by default, and at most
 *   max-nesting   the depth of branches, loops, function calls and types: 48
 *   max-nodes     the nodes of the model, after inlining and lowering: 1000000
 *   max-trips     the trips of all loops in one run: 250000
 *   max-memory    the host memory of the model and one session, in bytes or as "512M" or "4G":
 *                 three quarters of what the machine has */
TENON_EXPORT tenon_status tenon_options_set(tenon_options* options, const char* key,
                                            const char* value);

/* Adds a plugin whose code is part of the application, before all others. `entry` is what a plugin
 * exports as tenon_plugin_entry, under any name. It is called as that would be. */
typedef tenon_status (*tenon_plugin_entry_point)(const tenon_host* host, tenon_error* error);
TENON_EXPORT tenon_status tenon_options_add_plugin(tenon_options* options,
                                                   tenon_plugin_entry_point entry);

/* Receives notices from the library and its plugins, on any thread, for as long as a model that was
 * loaded with these options lives, or a session of it, or a tensor taken from its device. Without
 * one they are dropped. */
typedef void (*tenon_log_callback)(void* user_data, tenon_log_level level, const char* text);
TENON_EXPORT tenon_status tenon_options_set_log(tenon_options* options, tenon_log_callback callback,
                                                void* user_data);

/* Told of tuning as it goes on, on the loading thread; the last call has `done` equal to `total`.
 */
typedef void (*tenon_progress_callback)(void* user_data, size_t done, size_t total);
TENON_EXPORT tenon_status tenon_options_set_progress(tenon_options* options,
                                                     tenon_progress_callback callback,
                                                     void* user_data);

/* ---- Pools ----------------------------------------------------------------------------------- */

/* Threads for several models to share. The thread that calls run is one of the `thread_count`; 0
 * is one for each CPU that the process may use. While the pool helps one run, others work alone. */
TENON_EXPORT tenon_status tenon_pool_create(size_t thread_count, tenon_pool** pool);

/* Must call work(data, i) once for each i below `count`, on any threads and in any order, and
 * return when all have returned. No call waits for another, so running them in turn is right too.
 * Sessions that run at once call it at once; it is never called from inside `work`. */
typedef void (*tenon_work)(void* data, size_t index);
typedef void (*tenon_parallel_for)(void* user_data, size_t count, tenon_work work, void* data);

/* A pool that starts no thread and uses the application's. `count` is at most `thread_count`.
 * `user_data` must outlive all options, models and sessions that have the pool. */
TENON_EXPORT tenon_status tenon_pool_wrap(size_t thread_count, tenon_parallel_for parallel_for,
                                          void* user_data, tenon_pool** pool);

/* Options and models keep their pool alive, so it may be destroyed before them. */
TENON_EXPORT void tenon_pool_destroy(tenon_pool* pool);

/* With NULL, the default, each model starts `threads` of its own. */
TENON_EXPORT tenon_status tenon_options_set_pool(tenon_options* options, const tenon_pool* pool);

/* ---- Models ---------------------------------------------------------------------------------- */

/* `options` may be NULL. The file is mapped and must not change while the model lives. */
TENON_EXPORT tenon_status tenon_model_load(const char* path, const tenon_options* options,
                                           tenon_model** model);
/* The bytes are not needed after the call. A model with external data must be loaded by path. */
TENON_EXPORT tenon_status tenon_model_load_bytes(const void* bytes, size_t size,
                                                 const tenon_options* options, tenon_model** model);
/* Sessions keep their model alive, so the two may be destroyed in either order. */
TENON_EXPORT void tenon_model_destroy(tenon_model* model);

enum { TENON_CONVERT_PREPARE = 1 };

/* Saves a model as a .tenon file, which replaces `target` whole or not at all. The file keeps the
 * options `shape`, `tap` and `simplify`. With TENON_CONVERT_PREPARE it also holds the packed
 * weights, tuning choices and compiled programs that a load with these options makes on this
 * machine; only a load by path uses those. `options` may be NULL. */
TENON_EXPORT tenon_status tenon_convert(const char* source, const char* target,
                                        const tenon_options* options, uint32_t flags);

/* An input or output. */
typedef struct tenon_port {
  size_t struct_size;
  const char* name;
  tenon_dtype dtype;
  int32_t rank; /* the rank and any dimension may be TENON_UNKNOWN */
  const int64_t* dims;
  const char* const* dim_names; /* "batch" for a symbolic dimension, else "" */
  int32_t hint_rank;            /* the `shape` option, else the default hint */
  const int64_t* hint_dims;
  /* With `resident`, the backend on whose device it stays; else "". */
  const char* device;
  /* Where it lives, as a DLDevice: kDLCPU, kDLCUDA, or kDLExtDev if its handle is no address. */
  int32_t dlpack_type;
  int32_t dlpack_id;
  /* The shape that the file states. It may say more than `dims`, but nothing holds a run to it.
   * `dim_names` covers these axes too. */
  int32_t declared_rank;
  const int64_t* declared_dims;
  /* A quantised element stands for (itself - zero_point) * scale. Otherwise both are 0. */
  float scale;
  int32_t zero_point;
} tenon_port;

/* Keys that start with "tenon.origin." give the file's producer, version, names and descriptions.
 */
typedef struct tenon_property {
  size_t struct_size;
  const char* key;
  const char* value;
} tenon_property;

/* Each indexed getter in this header returns NULL past its count. */
TENON_EXPORT size_t tenon_model_input_count(const tenon_model* model);
TENON_EXPORT const tenon_port* tenon_model_input(const tenon_model* model, size_t index);
TENON_EXPORT size_t tenon_model_output_count(const tenon_model* model);
TENON_EXPORT const tenon_port* tenon_model_output(const tenon_model* model, size_t index);
/* The states that `carry` names, each described as the input that it feeds. Neither that input nor
 * the output is among those above. */
TENON_EXPORT size_t tenon_model_state_count(const tenon_model* model);
TENON_EXPORT const tenon_port* tenon_model_state(const tenon_model* model, size_t index);
TENON_EXPORT size_t tenon_model_metadata_count(const tenon_model* model);
TENON_EXPORT const tenon_property* tenon_model_metadata(const tenon_model* model, size_t index);
TENON_EXPORT size_t tenon_model_thread_count(const tenon_model* model);

/* ---- Steps: who runs what -------------------------------------------------------------------- */

typedef struct tenon_refusal {
  size_t struct_size;
  const char* backend;
  const char* reason;
} tenon_refusal;

typedef struct tenon_step {
  size_t struct_size;
  const char* name;
  const char* op;      /* as the kernel sees it: "Conv", "Elementwise", "Raster" */
  const char* sources; /* the model's ops that it stands for: "Conv+Add+Relu" */
  const char* backend; /* "core" for control flow, which needs no kernel */
  const char* kernel;
  const char* format; /* of output 0: "plain", "channels-last", "blocked16" */
  tenon_dtype dtype;  /* of output 0 */
  /* Nonzero for shape arithmetic, which is done once for each set of shapes and not in a run. */
  int32_t at_resize;
  int32_t depth; /* how many branches and loop bodies enclose it */
  /* These two are for the hint shapes, and "" where data decides. A Raster's algorithm is its way:
   * "alias", "composed", "in-place", "blit", "convert", "fused" or "general"; or "cache" if it
   * updates a carried state in place. */
  const char* algorithm;
  const char* shape;  /* of output 0: "1x64x56x56" */
  size_t input_count; /* names of values; "" for an omitted one */
  const char* const* inputs;
  size_t output_count;
  const char* const* outputs;
  size_t refusal_count;
  const tenon_refusal* const* refusals;
} tenon_step;

/* The steps in order. The first call plans the model at its hint shapes; `*steps` is the model's.
 */
TENON_EXPORT tenon_status tenon_model_steps(const tenon_model* model,
                                            const tenon_step* const** steps, size_t* count);

/* ---- Sessions -------------------------------------------------------------------------------- */

TENON_EXPORT tenon_status tenon_session_create(const tenon_model* model, tenon_session** session);
TENON_EXPORT void tenon_session_destroy(tenon_session* session);

/* Binds row-major elements, aligned to their size, to an input. They are not copied: each run reads
 * them, until the input is bound again. They may be an output of this session's latest run. */
TENON_EXPORT tenon_status tenon_session_set_input(tenon_session* session, const char* name,
                                                  tenon_dtype dtype, size_t rank,
                                                  const int64_t* dims, const void* data);

/* With `resident`, the call above copies an input that stays on the device to it, once. This one
 * binds a plain, dense tensor that is there already: an output of this or another session of the
 * model, or a handle of the backend's own kind, such as a CUDA pointer. Its `on_device` is not
 * read. */
TENON_EXPORT tenon_status tenon_session_set_device_input(tenon_session* session, const char* name,
                                                         const tenon_tensor* tensor);

/* Has each run put an output into the caller's `size` bytes, until it is bound again; NULL gives it
 * back to the session. Kernels write there directly, unless the output is an input, a constant, a
 * Loop's result, or a part of another value: then it is copied. The buffer is aligned to the
 * element size. A run fails if it is too small, or overlaps an input or another output's buffer. */
TENON_EXPORT tenon_status tenon_session_set_output(tenon_session* session, size_t index, void* data,
                                                   size_t size);

/* The same for an output that `resident` leaves on a device; `memory` is a handle of that device.
 */
TENON_EXPORT tenon_status tenon_session_set_device_output(tenon_session* session, size_t index,
                                                          void* memory, size_t offset, size_t size);

/* With shapes that it has seen lately, this allocates nothing, unless the model has sequences, a
 * state grows, or a trace is on. A failed run leaves the session usable. */
TENON_EXPORT tenon_status tenon_session_run(tenon_session* session);

/* The two halves of tenon_session_run. The first returns once the host's memory is done with, and
 * leaves devices working on resident tensors; further runs may be enqueued behind it. The second
 * waits for them, and reports what went wrong there. */
TENON_EXPORT tenon_status tenon_session_enqueue(tenon_session* session);
TENON_EXPORT tenon_status tenon_session_wait(tenon_session* session);

/* Waits, and then puts a backend's work on the caller's own queue, in order with the caller's work:
 * for "cuda" a cudaStream_t, where NULL is the default stream. It must live until the session is
 * destroyed or given another. */
TENON_EXPORT tenon_status tenon_session_set_stream(tenon_session* session, const char* backend,
                                                   void* stream);

/* Any thread may call these two, and so may a signal handler. The first stops the run in progress
 * before its next kernel or trip of a Loop, or else the next run; that run alone fails, with
 * TENON_ERROR_CANCELLED. The second takes back a request that came too late for its run. */
TENON_EXPORT void tenon_session_cancel(tenon_session* session);
TENON_EXPORT void tenon_session_withdraw_cancel(tenon_session* session);

/* A result of the latest run: plain, dense, and valid until the next run. It is in host memory at
 * offset 0, unless `resident` left it on a device. NULL if that run failed or there was none. */
TENON_EXPORT const tenon_tensor* tenon_session_output(const tenon_session* session, size_t index);

/* Makes that result the caller's: no later run changes it, it outlives the session and the model,
 * and any thread may pass it to tenon_tensor_destroy, which hands its memory on to a later run.
 * tenon_session_output then gives NULL for it. It is copied only if it shares its memory with
 * another output or fills less than half of it. Not for an output in the caller's buffer. After
 * tenon_session_enqueue, one on a device is complete only once tenon_session_wait has returned. */
TENON_EXPORT tenon_status tenon_session_take_output(tenon_session* session, size_t index,
                                                    tenon_tensor** tensor);

/* A session has its own value of each state, which every successful run replaces and a failed or
 * cancelled run leaves as it was. A run that is enqueued is waited for by these three calls and by
 * the next run.
 *
 * The first forgets all the values. The next run then starts from zeros and an empty cache. */
TENON_EXPORT tenon_status tenon_session_reset_state(tenon_session* session);
/* Copies row-major elements in host memory to a state. The latest run's outputs are forgotten. */
TENON_EXPORT tenon_status tenon_session_set_state(tenon_session* session, const char* name,
                                                  tenon_dtype dtype, size_t rank,
                                                  const int64_t* dims, const void* data);
/* Gives NULL for a state that has no value yet. The tensor may be strided or on a device, so read
 * it with tenon_tensor_read. It is valid until the state changes. */
TENON_EXPORT tenon_status tenon_session_state(tenon_session* session, const char* name,
                                              const tenon_tensor** tensor);

/* Valid during the callback. Tensors are as the kernel sees them: in any format, strided, or
 * without memory (a packed weight); tenon_tensor_read makes sense of them. Omitted operands are
 * NULL. */
typedef struct tenon_step_event {
  size_t struct_size;
  size_t step; /* an index into tenon_model_steps */
  const char* name;
  const char* op;
  const char* backend;
  size_t input_count;
  const tenon_tensor* const* inputs;
  size_t output_count;
  const tenon_tensor* const* outputs;
  double flops;   /* arithmetic by the op's definition; 0 for data movement */
  double seconds; /* 0 before the step */
} tenon_step_event;

/* Returns 0 to go on. Anything else stops the run, which fails with TENON_ERROR_CANCELLED. */
typedef int32_t (*tenon_step_callback)(void* user_data, const tenon_step_event* event);

/* Either may be NULL. They are called on the running thread, around each kernel that runs, and
 * may pass the session only to the two calls that cancel. */
TENON_EXPORT tenon_status tenon_session_set_callbacks(tenon_session* session,
                                                      tenon_step_callback before,
                                                      tenon_step_callback after, void* user_data);

/* Records the session's runs and their steps, a million at most. As with callbacks, a device is
 * waited for after each step. Not to be called from a callback. */
TENON_EXPORT tenon_status tenon_session_start_trace(tenon_session* session);
/* Gives the record in Chrome's trace event format; the text is valid until the next such call. */
TENON_EXPORT tenon_status tenon_session_stop_trace(tenon_session* session, const char** json);

/* Copies a tensor's elements to `target` in row-major order; `size` is its capacity in bytes.
 * Elements of under 8 bits still share bytes there. */
TENON_EXPORT tenon_status tenon_tensor_read(const tenon_tensor* tensor, void* target, size_t size);

/* Reads a serialised ONNX TensorProto (a .pb file) into a tensor that the caller destroys. */
TENON_EXPORT tenon_status tenon_tensor_parse_onnx(const void* bytes, size_t size,
                                                  tenon_tensor** tensor);
/* For a tensor from the call above or from tenon_session_take_output. */
TENON_EXPORT void tenon_tensor_destroy(tenon_tensor* tensor);

/* ---- Plugins --------------------------------------------------------------------------------- */

typedef struct tenon_kernel_info {
  size_t struct_size;
  const char* name;
  const char* op;
  tenon_dtype dtype;
  const char* format;
  int32_t priority;
} tenon_kernel_info;

typedef struct tenon_backend_info {
  size_t struct_size;
  const char* name;
  const char* path;
  const char* plugin;
  const char* version;
  const char* device;
  size_t kernel_count;
  const tenon_kernel_info* const* kernels;
} tenon_backend_info;

/* A file that is no usable plugin, or a backend that is shadowed or cannot start. */
typedef struct tenon_skipped_plugin {
  size_t struct_size;
  const char* path;
  const char* reason;
} tenon_skipped_plugin;

typedef struct tenon_plugin_report {
  size_t struct_size;
  size_t folder_count; /* where the library looked, in order */
  const char* const* folders;
  size_t backend_count;
  const tenon_backend_info* const* backends;
  size_t skipped_count;
  const tenon_skipped_plugin* const* skipped;
} tenon_plugin_report;

/* Finds plugins as loading a model would, and starts every backend. `options` may be NULL. */
TENON_EXPORT tenon_status tenon_plugins_find(const tenon_options* options, tenon_plugins** plugins);
TENON_EXPORT const tenon_plugin_report* tenon_plugins_report(const tenon_plugins* plugins);
TENON_EXPORT void tenon_plugins_destroy(tenon_plugins* plugins);

#ifdef __cplusplus
}
#endif

#endif /* TENON_TENON_H */
