/* A plugin that uses every struct of the ABI, for building against other revisions of the headers.
 *
 * Each struct that it gives ends where readable memory does, and CUT="NAME SIZE" shortens one
 * further. On stderr it reports "gave NAME SIZE NEEDED", where NEEDED ends the last required
 * member, and "met NAME HOST_SIZE OWN_SIZE". */
#define _DEFAULT_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <tenon/ext/device.h>
#include <tenon/ext/format.h>
#include <tenon/ext/partition.h>
#include <tenon/ext/store.h>
#include <tenon/ext/subgraph.h>
#include <tenon/ext/tune.h>
#include <unistd.h>

#ifndef LATER_BYTES
#define LATER_BYTES 0 /* the size of the members that a larger revision adds */
#endif

static const void* give(const char* name, const void* contents, size_t size, size_t needed) {
  fprintf(stderr, "gave %s %zu %zu\n", name, size, needed);
  const size_t known = size - LATER_BYTES;
  const char* cut = getenv("CUT");
  if (cut != NULL && strncmp(cut, name, strlen(name)) == 0 && cut[strlen(name)] == ' ') {
    size = strtoul(cut + strlen(name), NULL, 10);
  }
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char* pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_NONE) != 0) return NULL;
  char* copy = memset(pages + page - size, 0xA5, size);
  memcpy(copy, contents, size < known ? size : known);
  return memcpy(copy, &size, sizeof size);
}

#define GIVE(type, last_required, ...)            \
  give(#type, &(type){__VA_ARGS__}, sizeof(type), \
       offsetof(type, last_required) + sizeof(((type*)NULL)->last_required))

#define MEET(type, given) \
  fprintf(stderr, "met %s %zu %zu\n", #type, ((const type*)(given))->struct_size, sizeof(type))

static const char op_name[] = "com.example::Twice";

/* ---- A device whose handles are addresses, so that its kernels also work without it ---------- */

static tenon_status open_device(void* user_data, const tenon_environment* environment,
                                tenon_device_info* info, tenon_error* error) {
  MEET(tenon_device_info, info);
  info->alignment = 4;
  return TENON_OK;
}

static tenon_status allocate(void* device, size_t size, void** memory, tenon_error* error) {
  *memory = malloc(size);
  return *memory != NULL ? TENON_OK : tenon_fail(error, TENON_ERROR_OUT_OF_MEMORY, "it is full");
}

static void release(void* device, void* memory) {
  free(memory);
}

static tenon_status create_queue(void* device, void** queue, tenon_error* error) {
  return TENON_OK;
}

static void forget(void* object) {}

static tenon_status upload(void* queue, const void* source, void* memory, size_t offset,
                           size_t size, tenon_error* error) {
  memcpy((char*)memory + offset, source, size);
  return TENON_OK;
}

static tenon_status download(void* queue, void* memory, size_t offset, void* target, size_t size,
                             tenon_error* error) {
  memcpy(target, (char*)memory + offset, size);
  return TENON_OK;
}

static tenon_status finish(void* queue, tenon_error* error) {
  return TENON_OK;
}

static const void* device_extension(void* user_data, const char* name) {
  if (strcmp(name, TENON_EXTENSION_DEVICE) != 0) return NULL;
  return GIVE(tenon_device, finish, .open = open_device, .close = forget, .allocate = allocate,
              .release = release, .create_queue = create_queue, .destroy_queue = forget,
              .upload = upload, .download = download, .finish = finish);
}

/* ---- Vectors, in a format that holds them negated ---------------------------------------------
 */

static float* elements(const tenon_tensor* tensor) {
  MEET(tenon_tensor, tensor);
  return (float*)((char*)tensor->memory + tensor->offset);
}

static tenon_status scale(const tenon_tensor* from, const tenon_tensor* to, float factor) {
  for (int64_t i = 0; i < from->dims[0]; ++i) elements(to)[i] = factor * elements(from)[i];
  return TENON_OK;
}

static size_t byte_size(void* user_data, tenon_dtype dtype, int32_t rank, const int64_t* dims) {
  return (size_t)dims[0] * sizeof(float);
}

static tenon_status negate(void* user_data, const tenon_tensor* from, const tenon_tensor* to,
                           tenon_error* error) {
  return scale(from, to, -1);
}

/* ---- Twice: alone, as a partition, and as a subgraph, as its node's name says -----------------
 */

static tenon_status infer(void* user_data, const tenon_shape_context* context, tenon_error* error) {
  MEET(tenon_shape_context, context);
  const tenon_operand* input = context->node->inputs[0];
  context->set_output(context, 0, input->dtype, input->rank, input->dims);
  return TENON_OK;
}

static tenon_status accept(void* user_data, const tenon_node* node,
                           const tenon_environment* environment, tenon_offer* offer,
                           tenon_error* error) {
  MEET(tenon_node, node);
  MEET(tenon_operand, node->inputs[0]);
  MEET(tenon_attribute, node->attributes[node->attribute_count - 1]);
  MEET(tenon_environment, environment);
  MEET(tenon_store, environment->extension(environment, TENON_EXTENSION_STORE));
  MEET(tenon_offer, offer);
  offer->cost = 100;
  return TENON_OK;
}

static tenon_status run_twice(const void* kernel, const void* state,
                              const tenon_run_context* context, tenon_error* error) {
  MEET(tenon_run_context, context);
  return scale(context->inputs[0], context->outputs[0], 2);
}

static tenon_status list(void* user_data, const tenon_node* node,
                         const tenon_environment* environment, const tenon_candidates* candidates,
                         tenon_error* error) {
  MEET(tenon_candidates, candidates);
  candidates->add(candidates, "one way");
  candidates->add(candidates, "another");
  return TENON_OK;
}

static tenon_status find(void* user_data, const tenon_graph* graph, tenon_error* error) {
  MEET(tenon_graph, graph);
  for (size_t i = 0; i < graph->node_count; ++i) {
    if (strcmp(graph->nodes[i]->name, "subgraph") == 0) graph->propose(graph, 1, &i);
  }
  return TENON_OK;
}

static tenon_status supports(void* user_data, const tenon_node* node,
                             const tenon_environment* environment, tenon_error* error) {
  if (node->outputs[0]->quantisation) MEET(tenon_quantisation, node->outputs[0]->quantisation);
  if (strcmp(node->name, "partition") == 0) return TENON_OK;
  return tenon_fail(error, TENON_ERROR_UNSUPPORTED, "it has another name");
}

static const void* twice_extension(void* user_data, const char* name) {
  if (strcmp(name, TENON_EXTENSION_TUNE) != 0) return NULL;
  return GIVE(tenon_tune, struct_size, .list = list);
}

static const void* subgraph_extension(void* user_data, const char* name) {
  if (strcmp(name, TENON_EXTENSION_SUBGRAPH) == 0) {
    return GIVE(tenon_subgraph, struct_size, .find = find);
  }
  if (strcmp(name, TENON_EXTENSION_PARTITION) != 0) return NULL;
  return GIVE(tenon_partition, struct_size, .supports = supports);
}

/* ---- The Raster that reverses a vector --------------------------------------------------------
 */

static tenon_status resize_raster(const void* kernel, tenon_resize_context* context, void** state,
                                  tenon_error* error) {
  MEET(tenon_resize_context, context);
  MEET(tenon_raster, context->raster);
  if (context->raster->regions[0].axes[0].source_stride == -1) return TENON_OK;
  return tenon_fail(error, TENON_ERROR_UNSUPPORTED, "it only reverses");
}

static tenon_status run_raster(const void* kernel, const void* state,
                               const tenon_run_context* context, tenon_error* error) {
  const int64_t count = context->inputs[0]->dims[0];
  for (int64_t i = 0; i < count; ++i) {
    elements(context->outputs[0])[i] = elements(context->inputs[0])[count - 1 - i];
  }
  return TENON_OK;
}

/* The host keeps the first fault, and reports that. */
tenon_status tenon_plugin_entry(const tenon_host* host, tenon_error* error) {
  MEET(tenon_host, host);
  host->declare(host, GIVE(tenon_plugin_info, version, .abi_major = TENON_ABI_MAJOR,
                           .abi_minor = TENON_ABI_MINOR, .name = "revised", .version = "1"));
  host->add_backend(host, GIVE(tenon_backend, kind, .name = "revised",
                               .kind = TENON_BACKEND_ON_REQUEST, .extension = device_extension));
  host->define_op(host, GIVE(tenon_op, infer, .name = op_name, .infer = infer));

  const tenon_formats* formats = host->extension(host, TENON_EXTENSION_FORMAT);
  MEET(tenon_formats, formats);
  tenon_format negated = TENON_FORMAT_PLAIN;
  formats->add(host, "revised",
               GIVE(tenon_format_definition, unpack, .name = "negated", .byte_size = byte_size,
                    .pack = negate, .unpack = negate),
               &negated);

  host->add_creator(host, "revised",
                    GIVE(tenon_creator, run, .op = op_name, .format = negated, .accept = accept,
                         .run = run_twice, .extension = twice_extension));
  host->add_creator(host, "revised",
                    GIVE(tenon_creator, run, .op = "Subgraph", .flags = TENON_CREATOR_QUANTISED,
                         .run = run_twice, .extension = subgraph_extension));
  host->add_creator(
      host, "revised",
      GIVE(tenon_creator, run, .op = "Raster", .resize = resize_raster, .run = run_raster));
  return TENON_OK;
}
