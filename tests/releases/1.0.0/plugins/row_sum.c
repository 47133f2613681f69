/* A whole plugin in C: the custom op com.example::RowSum, which sums its input's last axis away. */
#include <tenon/plugin.h>

static const char op_name[] = "com.example::RowSum";
static const char backend_name[] = "row_sum";

static tenon_status infer(void* user_data, const tenon_shape_context* context, tenon_error* error) {
  (void)user_data;
  const tenon_node* node = context->node;
  if (node->input_count != 1 || node->inputs[0] == NULL || node->inputs[0]->rank == 0) {
    return tenon_fail(error, TENON_ERROR_INVALID_MODEL, "needs one input with at least one axis");
  }
  const tenon_operand* input = node->inputs[0];
  const int32_t rank = input->rank == TENON_UNKNOWN ? TENON_UNKNOWN : input->rank - 1;
  context->set_output(context, 0, input->dtype, rank, input->dims);
  return TENON_OK;
}

static float* elements(const tenon_tensor* tensor) {
  return (float*)((char*)tensor->memory + tensor->offset);
}

static tenon_status run(const void* kernel, const void* state, const tenon_run_context* context,
                        tenon_error* error) {
  (void)kernel;
  (void)state;
  (void)error;
  const tenon_tensor* input = context->inputs[0];
  const int64_t length = input->dims[input->rank - 1];
  int64_t rows = 1;
  for (int32_t axis = 0; axis + 1 < input->rank; ++axis) rows *= input->dims[axis];

  float* sums = elements(context->outputs[0]);
  for (int64_t row = 0; row < rows; ++row) {
    float sum = 0;
    for (int64_t i = 0; i < length; ++i) sum += elements(input)[row * length + i];
    sums[row] = sum;
  }
  return TENON_OK;
}

tenon_status tenon_plugin_entry(const tenon_host* host, tenon_error* error) {
  const tenon_plugin_info info = {.struct_size = sizeof info,
                                  .abi_major = TENON_ABI_MAJOR,
                                  .abi_minor = TENON_ABI_MINOR,
                                  .name = "row_sum",
                                  .version = "1.0.0"};
  const tenon_backend backend = {
      .struct_size = sizeof backend, .name = backend_name, .kind = TENON_BACKEND_CPU};
  const tenon_op op = {.struct_size = sizeof op, .name = op_name, .infer = infer};
  const tenon_creator creator = {.struct_size = sizeof creator,
                                 .op = op_name,
                                 .dtype = TENON_FLOAT32,
                                 .format = TENON_FORMAT_PLAIN,
                                 .run = run};

  tenon_status status = host->declare(host, &info);
  if (status == TENON_OK) status = host->add_backend(host, &backend);
  if (status == TENON_OK) status = host->define_op(host, &op);
  if (status == TENON_OK) status = host->add_creator(host, backend_name, &creator);
  return status == TENON_OK ? status : tenon_fail(error, status, "the host refused the plugin");
}
