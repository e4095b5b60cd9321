// What all devices with a memory of their own do alike.
#include <stdio.h>

// Sets the base. The frame owns the memory, and makes it only once.
static model_status allocate(Frame* frame, int base, size_t bytes);
static model_status upload(Frame* frame, uint64_t to, const void* from, size_t bytes);
static model_status finish(Frame* frame);
// The steps of a run.
static model_status enqueue(Frame* frame);

static _Thread_local char last_error[512];

const char* model_device_error(void) { return last_error; }

static model_status fail(model_status status, const char* action, const char* cause) {
  snprintf(last_error, sizeof last_error, "%.60s: %.440s", action, cause);
  return status;
}

static model_status place_contents(Frame* frame, const void* file) {
  TRY(allocate(frame, WEIGHTS, MODEL_FILE_BYTES));
  TRY(allocate(frame, PACKED, MODEL_PLAN_PACKED_BYTES));
  TRY(upload(frame, frame->bases[WEIGHTS], file, MODEL_FILE_BYTES));
  TRY(take_steps(frame, ON_LOAD));
  return finish(frame);
}

static model_status place_arena(Frame* frame) {
  TRY(allocate(frame, ARENA, MODEL_PLAN_ARENA_BYTES));
  TRY(allocate(frame, STATE, MODEL_PLAN_STATE_BYTES));
  TRY(take_steps(frame, ON_OPEN));
  return finish(frame);
}

static model_status run_from_the_host(Frame* frame, const model_call* call) {
  TRY(bind_tensors(frame, call, 0));
  for (int i = 0; i < TENSORS; ++i) TRY(allocate(frame, TENSOR + i, (tensor_at(i)->most_bytes / 256 + 1) * 256));
  for (int i = 0; i < MODEL_INPUTS; ++i) {
    const size_t bytes = bytes_of(&model_inputs[i], frame->bases, NULL);
    if (bytes > 0) TRY(upload(frame, frame->bases[TENSOR + i], call->inputs[i], bytes));
  }
  TRY(enqueue(frame));
  for (int i = 0; i < MODEL_OUTPUTS; ++i) {
    const size_t bytes = bytes_of(&model_outputs[i], frame->bases, NULL);
    if (bytes > 0) TRY(download(frame, call->outputs[i], frame->bases[TENSOR + MODEL_INPUTS + i], bytes));
  }
  TRY(finish(frame));
  return conclude(frame);
}
