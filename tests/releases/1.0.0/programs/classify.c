/* classify DIGITS_MODEL: reads a drawn digit, in C, with the result in the caller's own array. */
#include <stdio.h>
#include <tenon/tenon.h>

enum { side = 8, digit_count = 10 };

static const char drawing[] =
    "  ##### "
    "     ## "
    "     #  "
    "  ##### "
    "    #   "
    "   ##   "
    "   #    "
    "  ##    ";

static void print_notice(void* user_data, tenon_log_level level, const char* text) {
  if (level >= TENON_LOG_WARNING) fprintf(user_data, "tenon: %s\n", text);
}

static tenon_status load(const char* path, tenon_model** model) {
  tenon_options* options = NULL;
  tenon_status status = tenon_options_create(&options);
  if (status == TENON_OK) status = tenon_options_set(options, "threads", "1");
  if (status == TENON_OK) status = tenon_options_set_log(options, print_notice, stderr);
  if (status == TENON_OK) status = tenon_model_load(path, options, model);
  tenon_options_destroy(options);
  return status;
}

static tenon_status classify(const tenon_model* model, int* best) {
  const int64_t dims[] = {1, 1, side, side};
  float pixels[side * side];
  float probabilities[digit_count];
  for (int i = 0; i < side * side; ++i) pixels[i] = drawing[i] == '#' ? 1.0F : 0.0F;

  tenon_session* session = NULL;
  tenon_status status = tenon_session_create(model, &session);
  if (status == TENON_OK) {
    status = tenon_session_set_input(session, "image", TENON_FLOAT32, 4, dims, pixels);
  }
  if (status == TENON_OK) {
    status = tenon_session_set_output(session, 0, probabilities, sizeof probabilities);
  }
  if (status == TENON_OK) status = tenon_session_run(session);
  tenon_session_destroy(session);

  for (int digit = 0; status == TENON_OK && digit < digit_count; ++digit) {
    if (probabilities[digit] > probabilities[*best]) *best = digit;
  }
  return status;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s DIGITS_MODEL\n", argv[0]);
    return 2;
  }
  tenon_model* model = NULL;
  int digit = 0;
  tenon_status status = load(argv[1], &model);
  if (status == TENON_OK) status = classify(model, &digit);
  tenon_model_destroy(model);
  if (status != TENON_OK) {
    fprintf(stderr, "%s: %s\n", tenon_status_name(status), tenon_last_error());
    return 1;
  }
  printf("It is a %d.\n", digit);
  return 0;
}
