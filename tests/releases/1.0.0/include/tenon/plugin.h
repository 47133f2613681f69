/* The plugin ABI: all that passes between Tenon and a library of kernels.
 *
 * A plugin exports one function, tenon_plugin_entry, in which it registers backends, kernel
 * creators and the shape rules of its own ops. docs/op-set.md gives each built-in op's operands.
 * Optional abilities are tables that are asked for by name; each has a header in tenon/ext.
 *
 * Rules that hold throughout:
 *  - A struct that starts with `struct_size` grows only past its previous sizeof. Its writer stores
 *    sizeof there; its reader treats members past that size as zero. Such structs are listed by
 *    pointer. Where a plugin fills in the host's struct, it writes nothing past that size.
 *  - Enumerations and flags may gain values. The host skips a plugin that gives a backend kind or
 *    an op's flag that it does not know; a creator declines what it does not know.
 *  - What is passed to a call is borrowed for that call unless its comment says otherwise.
 *  - Whoever allocates, frees. No exception and no longjmp crosses this boundary.
 *  - A function that fails returns a status and leaves the cause in its tenon_error.
 *  - Calls come in IEEE 754's default mode, except that a CPU backend's `run` of a float product,
 *    convolution, attention or recurrent op has subnormals flushed to zero. Tasks have the mode of
 *    the thread that called parallel_for.
 *  - In a forked child, a backend with tenon_device that the parent had opened is never called. */
#ifndef TENON_PLUGIN_H
#define TENON_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A host loads plugins of its own major version, whatever their minor version. */
#define TENON_ABI_MAJOR 1
#define TENON_ABI_MINOR 0

#define TENON_EXPORT __attribute__((visibility("default")))

/* ---- Errors ---------------------------------------------------------------------------------- */

typedef int32_t tenon_status;
enum {
  TENON_OK = 0,
  TENON_ERROR_INVALID_ARGUMENT = 1, /* a wrong call or option */
  TENON_ERROR_FILE = 2,             /* a file cannot be read or written */
  TENON_ERROR_INVALID_MODEL = 3,    /* the bytes are no model, or the model breaks its own rules */
  TENON_ERROR_UNSUPPORTED = 4,      /* valid, but not implemented; a creator's way to decline */
  TENON_ERROR_NO_BACKEND = 5,       /* a backend is missing or cannot start */
  TENON_ERROR_INVALID_INPUT = 6,    /* a tensor's name, dtype, shape or values do not fit */
  TENON_ERROR_OUT_OF_MEMORY = 7,
  TENON_ERROR_PLUGIN = 8,    /* a plugin failed or broke this contract */
  TENON_ERROR_CANCELLED = 9, /* the application stopped the run */
  TENON_ERROR_INTERNAL = 10,
  TENON_ERROR_LIMIT = 11 /* a model or a run is past one of the application's limits */
};

/* The cause of a failure or refusal. The host adds the names of the node and the backend. This
 * struct never grows. */
typedef struct tenon_error {
  char message[512];
} tenon_error;

/* Stores `message`, cut to fit, and returns `status`. */
static inline tenon_status tenon_fail(tenon_error* error, tenon_status status,
                                      const char* message) {
  size_t i = 0;
  for (; i + 1 < sizeof error->message && message[i] != '\0'; ++i) error->message[i] = message[i];
  error->message[i] = '\0';
  return status;
}

/* ---- Tensors --------------------------------------------------------------------------------- */

/* Element types, numbered as in ONNX. A bool is one byte that holds 0 or 1. */
typedef int32_t tenon_dtype;
enum {
  TENON_DTYPE_ANY = 0,
  TENON_FLOAT32 = 1,
  TENON_UINT8 = 2,
  TENON_INT8 = 3,
  TENON_UINT16 = 4,
  TENON_INT16 = 5,
  TENON_INT32 = 6,
  TENON_INT64 = 7,
  TENON_BOOL = 9,
  TENON_FLOAT16 = 10,
  TENON_FLOAT64 = 11,
  TENON_UINT32 = 12,
  TENON_UINT64 = 13,
  TENON_BFLOAT16 = 16,

  /* Narrow types, which only creators with TENON_CREATOR_QUANTISED meet. Elements of under 8 bits
   * share bytes, the first in the lowest bits, with no padding between rows. */
  TENON_FLOAT8_E4M3FN = 17,
  TENON_FLOAT8_E4M3FNUZ = 18,
  TENON_FLOAT8_E5M2 = 19,
  TENON_FLOAT8_E5M2FNUZ = 20,
  TENON_UINT4 = 21,
  TENON_INT4 = 22,
  TENON_FLOAT4_E2M1 = 23,
  TENON_FLOAT8_E8M0 = 24,
  TENON_UINT2 = 25,
  TENON_INT2 = 26
};

/* How the logical dimensions [N, C, spatial...] lie in memory. A backend may add formats of its
 * own, through tenon/ext/format.h. */
typedef int32_t tenon_format;
enum {
  TENON_FORMAT_ANY = -1,
  TENON_FORMAT_PLAIN = 0,        /* row-major in logical order; any rank */
  TENON_FORMAT_CHANNELS_LAST = 1 /* [N, spatial..., C]; rank 2 or more */
};
/* [N, ceil(C / lanes), spatial..., lanes]; rank 2 or more. Lanes past C hold zero, or the
 * zero point: a kernel may rely on that in its inputs and must see to it in its outputs. */
#define TENON_FORMAT_BLOCKED(lanes) ((tenon_format)(0x10000 + (lanes)))
/* The lanes of a blocked format, or 0 for any other. */
#define TENON_FORMAT_LANES(format) ((format) >> 16 == 1 ? (format) - 0x10000 : 0)

#define TENON_MAX_RANK 16
#define TENON_UNKNOWN (-1) /* a rank or a dimension that is not known yet */

typedef struct tenon_tensor {
  size_t struct_size;
  /* In host memory the first element is at (char*)memory + offset, aligned to the element size. */
  void* memory;
  size_t offset;
  tenon_dtype dtype;
  tenon_format format;
  int32_t rank;
  const int64_t* dims; /* logical, whatever the format */
  /* In elements, and possibly zero or negative. NULL means dense, which every tensor is but an
   * input for which the creator offered TENON_INPUT_STRIDED. */
  const int64_t* strides;
  /* NULL in host memory. Otherwise `memory` is a handle from tenon_device, and this is the host's.
   */
  void* on_device;
} tenon_tensor;

/* ---- Expressions: the Elementwise op, and epilogues ------------------------------------------ */

/* Arguments have the instruction's dtype unless noted. Integers wrap. float16 and bfloat16 values
 * may be carried as float32 between instructions, except that CAST always rounds. A creator must
 * decline an opcode that it does not know. */
typedef int32_t tenon_opcode;
enum {
  TENON_OP_INPUT = 0,    /* the node's input number immediate.integer, broadcast to the output */
  TENON_OP_RESULT = 1,   /* in an epilogue: what the node's own op computed */
  TENON_OP_CONSTANT = 2, /* immediate.real for a floating dtype, else immediate.integer */

  /* One argument. */
  TENON_OP_CAST = 16,    /* from any dtype; floats truncate and saturate to integers, NaN to 0 */
  TENON_OP_BITCAST = 17, /* from a dtype of the same size */
  TENON_OP_NEG = 18,
  TENON_OP_ABS = 19,
  TENON_OP_SIGN = 20,
  TENON_OP_NOT = 21, /* logical on bool, bitwise on integers; so are AND, OR and XOR */
  TENON_OP_FLOOR = 22,
  TENON_OP_CEIL = 23,
  TENON_OP_ROUND = 24, /* halves go to the even neighbour */
  TENON_OP_SQRT = 25,
  TENON_OP_EXP = 26,
  TENON_OP_EXPM1 = 27,
  TENON_OP_LOG = 28,
  TENON_OP_SIN = 29,
  TENON_OP_COS = 30,
  TENON_OP_TAN = 31,
  TENON_OP_ASIN = 32,
  TENON_OP_ACOS = 33,
  TENON_OP_ATAN = 34,
  TENON_OP_SINH = 35,
  TENON_OP_COSH = 36,
  TENON_OP_TANH = 37,
  TENON_OP_ASINH = 38,
  TENON_OP_ACOSH = 39,
  TENON_OP_ATANH = 40,
  TENON_OP_ERF = 41,
  TENON_OP_SIGMOID = 42,
  TENON_OP_SOFTPLUS = 43,  /* log(1 + exp(x)), without overflow */
  TENON_OP_GELU = 44,      /* x / 2 * (1 + erf(x / sqrt(2))) */
  TENON_OP_GELU_TANH = 45, /* x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) */

  /* Two arguments. */
  TENON_OP_ADD = 128,
  TENON_OP_SUB = 129,
  TENON_OP_MUL = 130,
  TENON_OP_DIV = 131,  /* integers truncate; with MOD and FMOD, an integer divisor of 0 gives 0 */
  TENON_OP_MOD = 132,  /* the remainder with the divisor's sign */
  TENON_OP_FMOD = 133, /* the remainder with the dividend's sign */
  TENON_OP_POW = 134,  /* exact on integers, where a negative power truncates */
  TENON_OP_MIN = 135,  /* MIN and MAX give NaN if either argument is NaN */
  TENON_OP_MAX = 136,
  TENON_OP_AND = 137,
  TENON_OP_OR = 138,
  TENON_OP_XOR = 139,
  TENON_OP_SHIFT_LEFT = 140, /* a shift by the width or more shifts every bit out */
  TENON_OP_SHIFT_RIGHT = 141,
  TENON_OP_EQUAL = 142, /* the three comparisons give bool from two values of any one dtype */
  TENON_OP_LESS = 143,
  TENON_OP_LESS_EQUAL = 144,

  /* Three arguments. */
  TENON_OP_SELECT = 192 /* the second where the first, a bool, is true; else the third */
};

/* This struct never grows. */
typedef struct tenon_instruction {
  tenon_opcode opcode;
  tenon_dtype dtype;
  int32_t arguments[3]; /* indices of earlier instructions; -1 where unused */
  union {
    int64_t integer;
    double real;
  } immediate;
} tenon_instruction;

/* ---- Regions: the Raster op ------------------------------------------------------------------ */

/* These two structs never grow. Offsets and strides count elements from a tensor's first, as they
 * lie in memory: the host has already mapped them onto each tensor's format. */
typedef struct tenon_region_axis {
  int64_t size; /* 2 or more */
  int64_t source_stride;
  int64_t target_stride;
} tenon_region_axis;

/* For every index i over the axes:
 *   output[target_offset + sum(i * target_stride)] = input[source_offset + sum(i * source_stride)]
 * Axes come in order of falling target stride, which is positive; a source stride may be zero or
 * negative. With no axes, one element is copied. */
typedef struct tenon_region {
  int32_t input;
  int32_t rank;
  int64_t source_offset;
  int64_t target_offset;
  const tenon_region_axis* axes;
} tenon_region;

/* What the host saw in the regions. Copying them one by one is right in every case. */
typedef int32_t tenon_raster_way;
enum {
  TENON_RASTER_GENERAL = 0,
  TENON_RASTER_FUSED = 1,   /* several regions, all with the same axes */
  TENON_RASTER_CONVERT = 2, /* all of input 0, changed only in format */
  TENON_RASTER_BLIT = 3     /* whole channel blocks between tensors of one blocked format */
};

typedef struct tenon_raster {
  size_t struct_size;
  tenon_raster_way way;
  int32_t fill; /* nonzero if the output must be filled first; regions never overlap there */
  size_t region_count;
  const tenon_region* regions;
  uint8_t fill_byte; /* for every byte of that filling: 0, or an 8-bit type's zero point */
} tenon_raster;

/* ---- Nodes ----------------------------------------------------------------------------------- */

typedef int32_t tenon_attribute_kind;
enum {
  TENON_ATTRIBUTE_INTEGERS = 0, /* int64_t */
  TENON_ATTRIBUTE_REALS = 1,    /* double */
  TENON_ATTRIBUTE_STRINGS = 2,  /* const char* */
  TENON_ATTRIBUTE_TENSOR = 3    /* one tenon_tensor */
};

/* A single number or string is a list of one. */
typedef struct tenon_attribute {
  size_t struct_size;
  const char* name;
  tenon_attribute_kind kind;
  size_t count;
  const void* values;
} tenon_attribute;

/* An integer q stands for the real number (q - zero_point) * scale. There is one such pair for the
 * tensor if `count` is 1; else one for each index of `axis` if `block_size` is 0; else one for each
 * `block_size` elements along `axis`, in row-major order of the shape that this leaves. */
typedef struct tenon_quantisation {
  size_t struct_size;
  size_t count;
  const float* scales;
  const int32_t* zero_points; /* NULL if all are zero */
  int32_t axis;               /* not negative */
  int64_t block_size;
} tenon_quantisation;

/* What is known of an input or output before any run. */
typedef struct tenon_operand {
  size_t struct_size;
  tenon_dtype dtype;
  tenon_format format; /* as agreed in `accept`; there, see tenon_offer */
  int32_t rank;        /* the rank and any dimension may be TENON_UNKNOWN */
  const int64_t* dims;
  /* The likeliest shape, for estimates and tuning: hint_rank equals rank where that is known, and
   * every dimension is given. */
  int32_t hint_rank;
  const int64_t* hint_dims;
  int32_t is_constant;
  size_t id; /* equal wherever one value appears in the nodes of one call */
  /* NULL if the elements stand for themselves. Otherwise the op works on the real numbers that its
   * inputs stand for, and a quantised output is its real result rounded, halves to even, and
   * saturated. Only creators with TENON_CREATOR_QUANTISED meet such operands. */
  const tenon_quantisation* quantisation;
} tenon_operand;

typedef struct tenon_node {
  size_t struct_size;
  const char* op;
  const char* name;
  /* An omitted optional operand is NULL, or lies past the count. */
  size_t input_count;
  const tenon_operand* const* inputs;
  size_t output_count;
  const tenon_operand* const* outputs;
  size_t attribute_count;
  const tenon_attribute* const* attributes;
  /* Output 0 is the value of the last instruction. For Elementwise this is the op itself. For any
   * other op it is an epilogue, shown only to creators with TENON_CREATOR_EPILOGUE: it keeps the
   * shape and dtype of the result, and its inputs follow the last input that the op can have. */
  size_t instruction_count;
  const tenon_instruction* instructions;
  /* The elements of a constant input, plain, dense and aligned to their size; NULL for any other
   * input or if memory runs out. Valid for the call that was given the node. May cost a copy, so
   * `accept` should leave weights alone. */
  const void* (*constant)(const struct tenon_node* node, size_t input);
  void* host_data;
  /* For the op "Subgraph": the nodes that it stands for, in running order. */
  size_t part_count;
  const struct tenon_node* const* parts;
  /* In `prepare`: the tuning candidate to make, or NULL for the kernel's own choice. */
  const char* candidate;
} tenon_node;

/* ---- The environment that the host lends ----------------------------------------------------- */

typedef int32_t tenon_log_level;
enum { TENON_LOG_DEBUG = 0, TENON_LOG_INFO = 1, TENON_LOG_WARNING = 2 };

/* `worker` is below thread_count, and no two tasks of one call run with the same one at once. */
typedef void (*tenon_task)(void* data, size_t task, size_t worker);

/* One that `prepare` is given stays valid until that kernel's `release`, and one that a device's
 * `open` is given until its `close`. */
typedef struct tenon_environment {
  size_t struct_size;
  size_t thread_count; /* the same in every call for one model */
  /* Runs tasks 0 to count - 1 and returns when all are done. Workers start on equal runs of
   * neighbouring tasks, then help one another. All may run on the calling thread, so no task may
   * wait for another. A task must not call parallel_for. */
  void (*parallel_for)(const struct tenon_environment* environment, size_t count, tenon_task task,
                       void* data);
  /* Any thread. */
  void (*log)(const struct tenon_environment* environment, tenon_log_level level, const char* text);
  /* The host's table for an extension, or NULL. Any thread. */
  const void* (*extension)(const struct tenon_environment* environment, const char* name);
  void* host_data;
  /* The value of one of the backend's options, which lives as long as the environment, or NULL if
   * the user gave none. Any thread. */
  const char* (*option)(const struct tenon_environment* environment, const char* key);
  void* device; /* for a backend with tenon_device: the one that this model opened */
} tenon_environment;

/* ---- Kernels --------------------------------------------------------------------------------- */

enum {
  TENON_INPUT_STRIDED = 1,  /* the kernel reads this plain input through any strides */
  TENON_INPUT_IN_PLACE = 2, /* output 0 may be this input's memory, if shape and layout agree */
  TENON_INPUT_PACKED = 4    /* `prepare` keeps what it needs of this constant: `run` gets no data */
};

/* A creator's terms for a node. The arrays are the host's and have an entry for each operand. They
 * start as: output 0 in the format being asked about, which stays; input 0 in that format too if it
 * has output 0's rank; all else plain; no flags. An operand of unknown rank stays plain. */
typedef struct tenon_offer {
  size_t struct_size;
  double cost; /* estimated nanoseconds a run at the hint shapes; starts as 0, which always wins */
  tenon_format* input_formats;
  uint32_t* input_flags;
  tenon_format* output_formats;
} tenon_offer;

typedef struct tenon_resize_context {
  size_t struct_size;
  const tenon_environment* environment;
  /* Shapes and strides as `run` will see them. `memory` is NULL except in the inputs that the op's
   * shape depends on, such as Resize's scales, whose values are fixed for this plan. */
  size_t input_count;
  const tenon_tensor* const* inputs;
  size_t output_count;
  const tenon_tensor* const* outputs;
  const tenon_raster* raster; /* for Raster alone; its inputs are the regions' origins */
  /* Results, which start as zero. */
  size_t scratch_size; /* bytes that `run` needs, for all workers together */
  char algorithm[64];  /* the kernel's choice in a word or two, for `tenon explain` */
} tenon_resize_context;

typedef struct tenon_run_context {
  size_t struct_size;
  const tenon_environment* environment;
  size_t input_count;
  const tenon_tensor* const* inputs;
  size_t output_count;
  const tenon_tensor* const* outputs;
  void* scratch; /* aligned to 64 bytes; holds nothing from one run to the next */
  /* For an op with TENON_DATA_DEPENDENT, whose outputs arrive at their upper bounds: states an
   * output's real dimensions, in which the kernel writes it densely. Calling thread only. */
  void (*shrink_output)(const struct tenon_run_context* context, size_t output,
                        const int64_t* dims);
  /* For an op with TENON_RANDOM: the user's seed mixed with the step and the count of draws. */
  uint64_t seed;
  void* host_data;
  /* For a backend with tenon_device: where to enqueue. `scratch` is then a handle, and the kernel's
   * bytes start at this offset. */
  void* queue;
  size_t scratch_offset;
} tenon_run_context;

enum {
  TENON_CREATOR_EPILOGUE = 1, /* may be asked about nodes that have an epilogue */
  TENON_CREATOR_QUANTISED = 2 /* may be asked about nodes with quantised or narrow operands */
};

/* Makes kernels for one (op, dtype, format), those of output 0. Only `run` is required. Neither
 * `resize` nor `run` is called when every output is empty. */
typedef struct tenon_creator {
  size_t struct_size;
  const char* name; /* for reports; NULL means the op's name */
  const char* op;   /* "Conv", or "domain::Name" for a custom op */
  tenon_dtype dtype;
  tenon_format format;
  int32_t priority; /* of one backend's creators that accept, the highest wins, then the cheapest */
  uint32_t flags;
  void* user_data; /* must stay valid for the life of the process */

  /* Accepts the node on the terms in `offer`, or declines with TENON_ERROR_UNSUPPORTED and a
   * reason. Cheap and free of side effects. Any thread. */
  tenon_status (*accept)(void* user_data, const tenon_node* node,
                         const tenon_environment* environment, tenon_offer* offer,
                         tenon_error* error);
  /* Once a model: packs weights, compiles. `*kernel` starts as user_data and is read-only after.
   * It may still decline, at the price of a second load of the model. */
  tenon_status (*prepare)(void* user_data, const tenon_node* node,
                          const tenon_environment* environment, void** kernel, tenon_error* error);
  /* Once for each set of shapes. `*state` starts as NULL and is read-only after. Any thread, also
   * while other threads resize or run the same kernel. */
  tenon_status (*resize)(const void* kernel, tenon_resize_context* context, void** state,
                         tenon_error* error);
  /* Writes every output element and allocates nothing. Many threads at once. */
  tenon_status (*run)(const void* kernel, const void* state, const tenon_run_context* context,
                      tenon_error* error);
  /* Each undoes one successful `resize` that made a state, or `prepare`; states first. Any thread.
   */
  void (*release_state)(const void* kernel, void* state);
  void (*release)(void* kernel);
  /* The creator's table for an extension, valid for the life of the process, or NULL. */
  const void* (*extension)(void* user_data, const char* name);
} tenon_creator;

/* ---- Custom ops ------------------------------------------------------------------------------ */

typedef struct tenon_shape_context {
  size_t struct_size;
  /* Inputs and attributes; the outputs are NULL. When a model loads, ranks and dimensions may be
   * unknown; before a run all are known, and the op's shaping inputs are constants. */
  const tenon_node* node;
  /* To be called for each output. Any negative rank or dimension means unknown. */
  void (*set_output)(const struct tenon_shape_context* context, size_t output, tenon_dtype dtype,
                     int32_t rank, const int64_t* dims);
  void* host_data;
} tenon_shape_context;

enum {
  TENON_DATA_DEPENDENT = 1, /* the shape rule gives upper bounds, and `run` the real shapes */
  TENON_RANDOM = 2          /* equal inputs need not give equal outputs: never folded or merged */
};

typedef struct tenon_op {
  size_t struct_size;
  const char* name; /* "domain::Name" */
  uint32_t flags;
  uint64_t shaping_inputs; /* bit i: the outputs' shapes depend on the values of input i */
  void* user_data;         /* must stay valid for the life of the process */
  /* Free of side effects. Any thread. */
  tenon_status (*infer)(void* user_data, const tenon_shape_context* context, tenon_error* error);
} tenon_op;

/* ---- Registration ---------------------------------------------------------------------------- */

typedef int32_t tenon_backend_kind;
enum {
  TENON_BACKEND_CPU = 0,        /* used by default; all of these compete on cost */
  TENON_BACKEND_ON_REQUEST = 1, /* used only when the user names it */
  TENON_BACKEND_LAST_RESORT = 2 /* used for what all others decline, and for shape arithmetic */
};

typedef struct tenon_backend {
  size_t struct_size;
  const char* name;
  tenon_backend_kind kind;
  void* user_data; /* must stay valid for the life of the process */
  /* Optional. Opens libraries and devices and describes the device in a line. Called when the
   * backend is first used or listed, before any of its creators is asked, and again only if it ran
   * out of memory. A CPU backend's should be brief, since a fork waits for it. */
  tenon_status (*open)(void* user_data, char* device, size_t device_size, tenon_error* error);
  /* The backend's table for an extension, valid for the life of the process, or NULL. */
  const void* (*extension)(void* user_data, const char* name);
  /* The keys that users may set as `--option NAME.KEY=VALUE`, with commas between; NULL for none.
   */
  const char* options;
  /* The narrowest float type in which it may compute an op of a wider one, as an accelerator that
   * has only float16 does; 0 if it never does. `tenon check-plugin` sets its tolerance by this. */
  tenon_dtype precision;
} tenon_backend;

typedef struct tenon_plugin_info {
  size_t struct_size;
  int32_t abi_major; /* TENON_ABI_MAJOR */
  int32_t abi_minor; /* TENON_ABI_MINOR */
  const char* name;
  const char* version; /* part of the store's keys: change it when what is stored changes */
} tenon_plugin_info;

/* Valid only inside tenon_plugin_entry. The host copies the structs and strings that it is given.
 * If any of these calls fails, it skips the whole plugin and reports why. */
typedef struct tenon_host {
  size_t struct_size;
  int32_t abi_major;
  int32_t abi_minor;
  /* Must be the first call. */
  tenon_status (*declare)(const struct tenon_host* host, const tenon_plugin_info* info);
  tenon_status (*add_backend)(const struct tenon_host* host, const tenon_backend* backend);
  /* `backend` names one that this plugin has added. */
  tenon_status (*add_creator)(const struct tenon_host* host, const char* backend,
                              const tenon_creator* creator);
  tenon_status (*define_op)(const struct tenon_host* host, const tenon_op* op);
  void* host_data;
  /* The host's table for an extension that registers something, or NULL. */
  const void* (*extension)(const struct tenon_host* host, const char* name);
} tenon_host;

/* The one symbol that a plugin exports. It only registers, and briefly, since a fork waits for it.
 * It is called once a process, or again if it ran out of memory; the library is never unloaded. */
TENON_EXPORT tenon_status tenon_plugin_entry(const tenon_host* host, tenon_error* error);

#ifdef __cplusplus
}
#endif

#endif /* TENON_PLUGIN_H */
