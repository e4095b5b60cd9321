// Runs the program on files of raw elements. Without tensors it runs on zeros, and without any argument it tells more.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "model.h"

#define ON_A_CPU @ON_A_CPU@

static void fail(const char* subject, const char* cause) {
  fprintf(stderr, "error: %s: %s\n", subject, cause);
  exit(1);
}

static void check(const char* subject, model_status status) {
#if !ON_A_CPU
  if (status >= MODEL_UNSUPPORTED_DEVICE) fprintf(stderr, "%s\n", model_device_error());
#endif
  if (status != MODEL_OK) fail(subject, model_status_text(status));
}

// A program without a heap makes all of these static.
static void* allocate(size_t count, size_t bytes) {
  void* const memory = calloc(count > 0 ? count : 1, bytes);
  if (memory == NULL) fail("the host", "out of memory");
  return memory;
}

// Reads one byte more than is expected, to notice a file that is too long.
static void* read_bytes(const char* path, size_t expected, size_t* bytes) {
  void* const data = allocate(expected + 1, 1);
  FILE* const file = fopen(path, "rb");
  if (file == NULL) fail(path, "it cannot be opened");
  *bytes = fread(data, 1, expected + 1, file);
  fclose(file);
  return data;
}

static void write_bytes(const char* path, const void* data, size_t bytes) {
  FILE* const file = fopen(path, "wb");
  if (file == NULL || fwrite(data, 1, bytes, file) != bytes || fclose(file) != 0) fail(path, "it cannot be written");
}

static void print_name(const char* kind, const char* name) {
  printf("%s ", kind);
  for (; *name != 0; ++name) putchar(*name >= ' ' && *name <= '~' ? *name : '?');
}

static size_t describe(const char* kind, const model_tensor* tensor, const model_call* call) {
  int64_t shape[MODEL_MOST_RANK + 1];
  size_t bytes = 0;
  check("the extents", model_measure(tensor, call->extents, shape, &bytes));
  print_name(kind, tensor->name);
  printf(": %s[", tensor->dtype);
  for (int axis = 0; axis < tensor->rank; ++axis) printf("%s%lld", axis > 0 ? ", " : "", (long long)shape[axis]);
  printf("]\n");
  return bytes;
}

static int usage(const char* program) {
  model_call call = {{0}, {0}, {0}};
  printf("usage: %s [--threads N] [--runs N] WEIGHTS [EXTENT... [INPUT... OUTPUT...]]\n", program);
  for (int i = 0; model_axes[i].name != NULL; ++i) {
    print_name("extent", model_axes[i].name);
    printf(": 1 to %lld\n", (long long)(call.extents[i] = model_axes[i].bound));
  }
  for (int i = 0; i < MODEL_INPUTS; ++i) describe("input", &model_inputs[i], &call);
  for (int i = 0; i < MODEL_OUTPUTS; ++i) describe("output", &model_outputs[i], &call);
  return 2;
}

static long long number(const char* text) {
  char* end = NULL;
  const long long value = strtoll(text, &end, 10);
  if (*text == 0 || *end != 0 || value < 1) fail(text, "it is not a positive number");
  return value;
}

static double milliseconds(void) {
#ifdef TIME_UTC
  struct timespec now;
  timespec_get(&now, TIME_UTC);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
#else
  return (double)clock() * 1e3 / CLOCKS_PER_SEC;
#endif
}

static void run(model_session* session, const model_call* call, long long runs) {
  double least = 0;
  for (long long i = 0; i < runs; ++i) {
    const double start = milliseconds();
    check("the run", model_run(session, call));
    const double taken = milliseconds() - start;
    if (i == 0 || taken < least) least = taken;
  }
  printf("%.3f ms for the quickest run\n", least);
}

// `files` is null, or names the inputs and then the outputs.
static void run_on_files(model_session* session, model_call* call, char** files, long long runs) {
  void* inputs[MODEL_INPUTS + 1];
  size_t output_bytes[MODEL_OUTPUTS + 1];
  for (int i = 0; i < MODEL_INPUTS; ++i) {
    const size_t expected = describe("input", &model_inputs[i], call);
    size_t bytes = expected;
    call->inputs[i] = inputs[i] = files != NULL ? read_bytes(files[i], expected, &bytes) : allocate(expected, 1);
    if (bytes != expected) fail(files[i], "its size doesn't fit that shape");
  }
  for (int i = 0; i < MODEL_OUTPUTS; ++i) {
    call->outputs[i] = allocate(output_bytes[i] = describe("output", &model_outputs[i], call), 1);
  }
  run(session, call, runs);
  for (int i = 0; i < MODEL_OUTPUTS; ++i) {
    if (files != NULL) write_bytes(files[MODEL_INPUTS + i], call->outputs[i], output_bytes[i]);
    free(call->outputs[i]);
  }
  for (int i = 0; i < MODEL_INPUTS; ++i) free(inputs[i]);
}

int main(int argc, char** argv) {
  long long threads = 1, runs = 1;
  int next = 1;
  for (; next + 1 < argc && (strcmp(argv[next], "--threads") == 0 || strcmp(argv[next], "--runs") == 0); next += 2) {
    *(argv[next][2] == 't' ? &threads : &runs) = number(argv[next + 1]);
  }
  const int rest = argc - next - 1, has_files = rest > MODEL_AXES;
  const int fits = rest == 0 || rest == MODEL_AXES + (has_files ? MODEL_INPUTS + MODEL_OUTPUTS : 0);
  if (!fits || threads > 4096 || strcmp(argv[next], "--help") == 0) return usage(argv[0]);
  model_call call = {{0}, {0}, {0}};
  for (int i = 0; i < MODEL_AXES; ++i) call.extents[i] = rest > 0 ? number(argv[next + 1 + i]) : 1;

  size_t file_bytes = 0;
  void* const file = read_bytes(argv[next], MODEL_FILE_BYTES, &file_bytes);
  model_weights* const weights = allocate(1, sizeof *weights);
  model_session* const session = allocate(1, sizeof *session);
  check(argv[next], model_load(weights, file, file_bytes));
  check("the session", model_open(session, weights));
#if ON_A_CPU
  model_worker* const workers = allocate((size_t)threads - 1, sizeof *workers);
  check("the threads", model_start_threads(session, workers, (int)threads - 1));
#endif
  run_on_files(session, &call, has_files ? argv + next + 1 + MODEL_AXES : NULL, runs);

  model_close(session);
  model_unload(weights);
#if ON_A_CPU
  free(workers);
#endif
  free(session);
  free(weights);
  free(file);
  return 0;
}
