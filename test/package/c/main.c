/* Runs a model that takes x: f32[batch, 2] and gives y: f32[batch, 1]. */
#include <mind/mind_c.h>
#include <stdio.h>
#include <stdlib.h>

static void check(mind_status status) {
  if (status == MIND_OK) return;
  fprintf(stderr, "status %d: %s\n", (int)status, mind_last_error());
  exit(1);
}

int main(int argc, char** argv) {
  const mind_runtime_config config = {.struct_size = sizeof config, .max_threads = 1};
  const int64_t shape[] = {3, 2};
  const float x[] = {1, 0, 0, 1, 10, 1};
  float y[3];
  mind_runtime* runtime;
  mind_program* program;
  mind_tensor* input;
  mind_tensor_map *inputs, *outputs;
  const mind_tensor* output;

  check(mind_runtime_create(&config, &runtime));
  check(mind_program_load(runtime, argv[argc - 1], NULL, &program));
  check(mind_tensor_create(runtime, MIND_F32, shape, 2, x, sizeof x, &input));
  check(mind_tensor_map_create(&inputs));
  check(mind_tensor_map_set(inputs, "x", input));
  check(mind_program_run(program, inputs, &outputs));
  check(mind_tensor_map_get(outputs, "y", &output));
  check(mind_tensor_read(output, MIND_F32, y, sizeof y));
  printf("y %.4g %.4g %.4g\n", y[0], y[1], y[2]);

  mind_tensor_map_destroy(outputs);
  mind_tensor_map_destroy(inputs);
  mind_tensor_destroy(input);
  mind_program_destroy(program);
  mind_runtime_destroy(runtime);
  return 0;
}
