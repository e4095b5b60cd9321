// Runs the steps through webgpu.h. That has no pointers, so an address is a base's number above an offset.
#if __has_include(<webgpu.h>)
#include <webgpu.h>
#else
#include <webgpu/webgpu.h>
#endif
#include <time.h>

enum { OFFSET_BITS = 40, BATCH = 32, UNIFORM_BYTES = (8 * (1 + MODEL_PLAN_MOST_SLOTS) + 255) / 256 * 256 };

typedef struct {
  WGPUInstance instance;
  WGPUAdapter adapter;
  WGPUDevice device;
  WGPUQueue queue;
  WGPULimits limits;
  WGPUBindGroupLayout layouts[MODEL_PLAN_KERNELS + 1];
  WGPUComputePipeline pipelines[MODEL_PLAN_KERNELS + 1];
} Gpu;

typedef struct {
  Frame frame;
  const Gpu* gpu;
  // By base. That of ZERO holds the scalar arguments of a batch.
  WGPUBuffer buffers[EXTENT];
  WGPUCommandEncoder encoder;
  unsigned dispatches;
} Runner;

typedef struct {
  Runner runner;
  Gpu gpu;
} Loaded;

_Static_assert(sizeof(Loaded) <= MODEL_PLAN_HEAD_BYTES, "the objects need more room");

typedef struct {
  _Atomic int is_done;
  int succeeded;
  WGPUErrorType type;
  void* object;
  char message[440];
} Reply;

static void reply(void* data, int succeeded, void* object, WGPUStringView message) {
  Reply* const given = data;
  const int length = message.length < sizeof given->message ? (int)message.length : (int)sizeof given->message - 1;
  snprintf(given->message, sizeof given->message, "%.*s", length, message.data != NULL ? message.data : "");
  given->succeeded = succeeded;
  given->object = object;
  given->is_done = 1;
}

static void on_adapter(WGPURequestAdapterStatus status, WGPUAdapter adapter, WGPUStringView text, void* data,
                       void* no) {
  (void)no;
  reply(data, status == WGPURequestAdapterStatus_Success, adapter, text);
}

static void on_device(WGPURequestDeviceStatus status, WGPUDevice device, WGPUStringView text, void* data, void* no) {
  (void)no;
  reply(data, status == WGPURequestDeviceStatus_Success, device, text);
}

static void on_map(WGPUMapAsyncStatus status, WGPUStringView text, void* data, void* no) {
  (void)no;
  reply(data, status == WGPUMapAsyncStatus_Success, NULL, text);
}

static void on_scope(WGPUPopErrorScopeStatus status, WGPUErrorType type, WGPUStringView text, void* data, void* no) {
  (void)no;
  ((Reply*)data)->type = type;
  reply(data, status == WGPUPopErrorScopeStatus_Success && type == WGPUErrorType_NoError, NULL, text);
}

#define CALLBACK_TO(Info, function, given) \
  (Info) { .mode = WGPUCallbackMode_AllowProcessEvents, .callback = (function), .userdata1 = (given) }

static model_status await(const Gpu* gpu, Reply* given, model_status failure, const char* action) {
  for (int polls = 0; !given->is_done; ++polls) {
    wgpuInstanceProcessEvents(gpu->instance);
#ifndef _WIN32
    if (polls > 64) nanosleep(&(struct timespec){.tv_nsec = 20000}, NULL);
#endif
  }
  if (given->succeeded) return MODEL_OK;
  return fail(given->type == WGPUErrorType_OutOfMemory ? MODEL_OUT_OF_RESOURCES : failure, action, given->message);
}

// Catches the errors up to the next `verdict`.
static void watch(const Gpu* gpu) {
  wgpuDevicePushErrorScope(gpu->device, WGPUErrorFilter_Validation);
  wgpuDevicePushErrorScope(gpu->device, WGPUErrorFilter_OutOfMemory);
}

static model_status verdict(const Gpu* gpu, model_status failure, const char* action) {
  model_status status = MODEL_OK;
  for (int scope = 0; scope < 2; ++scope) {
    Reply given = {0};
    wgpuDevicePopErrorScope(gpu->device, CALLBACK_TO(WGPUPopErrorScopeCallbackInfo, on_scope, &given));
    const model_status found = await(gpu, &given, failure, action);
    if (status == MODEL_OK) status = found;
  }
  return status;
}

static model_status make_buffer(const Gpu* gpu, WGPUBuffer* buffer, WGPUBufferUsage usage, size_t bytes) {
  watch(gpu);
  WGPUBuffer made = wgpuDeviceCreateBuffer(gpu->device, &(WGPUBufferDescriptor){.usage = usage, .size = bytes});
  const model_status status = verdict(gpu, MODEL_OUT_OF_RESOURCES, "making a buffer");
  if (status == MODEL_OK) *buffer = made;
  if (status != MODEL_OK && made != NULL) wgpuBufferRelease(made);
  return status;
}

static model_status allocate(Frame* frame, int base, size_t bytes) {
  Runner* const runner = (Runner*)frame;
  const WGPUBufferUsage kind = base == ZERO ? WGPUBufferUsage_Uniform : WGPUBufferUsage_Storage;
  frame->bases[base] = (uint64_t)base << OFFSET_BITS;
  if (runner->buffers[base] != NULL) return MODEL_OK;
  return make_buffer(runner->gpu, &runner->buffers[base], kind | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst,
                     bytes);
}

// All from the address to the end of its buffer, as far as one binding reaches.
static WGPUBindGroupEntry locate(const Runner* runner, uint64_t address) {
  WGPUBuffer buffer = runner->buffers[address >> OFFSET_BITS];
  const uint64_t offset = address % ((uint64_t)1 << OFFSET_BITS), rest = wgpuBufferGetSize(buffer) - offset;
  const uint64_t most = runner->gpu->limits.maxStorageBufferBindingSize / 4 * 4;
  return (WGPUBindGroupEntry){.buffer = buffer, .offset = offset, .size = rest < most ? rest : most};
}

static WGPUCommandEncoder encoder_of(Runner* runner) {
  if (runner->encoder != NULL) return runner->encoder;
  watch(runner->gpu);
  return runner->encoder = wgpuDeviceCreateCommandEncoder(runner->gpu->device, NULL);
}

static model_status submit(Runner* runner) {
  if (runner->encoder == NULL) return MODEL_OK;
  WGPUCommandBuffer commands = wgpuCommandEncoderFinish(runner->encoder, NULL);
  wgpuCommandEncoderRelease(runner->encoder);
  runner->encoder = NULL;
  runner->dispatches = 0;
  const model_status status = verdict(runner->gpu, MODEL_DEVICE_ERROR, "recording");
  if (status == MODEL_OK) wgpuQueueSubmit(runner->gpu->queue, 1, &commands);
  if (commands != NULL) wgpuCommandBufferRelease(commands);
  return status;
}

// Transfers move whole words, for which every tensor has room. No commands are pending when this one is called.
static model_status upload(Frame* frame, uint64_t to, const void* from, size_t bytes) {
  const Runner* const runner = (Runner*)frame;
  const WGPUBindGroupEntry target = locate(runner, to);
  const size_t whole = bytes / 4 * 4;
  uint32_t last = 0;
  memcpy(&last, (const char*)from + whole, bytes - whole);
  watch(runner->gpu);
  if (whole > 0) wgpuQueueWriteBuffer(runner->gpu->queue, target.buffer, target.offset, from, whole);
  if (whole < bytes) wgpuQueueWriteBuffer(runner->gpu->queue, target.buffer, target.offset + whole, &last, 4);
  return verdict(runner->gpu, MODEL_DEVICE_ERROR, "copying to the device");
}

static void copy_words(Runner* runner, WGPUBuffer to, uint64_t offset, uint64_t from, size_t bytes) {
  const WGPUBindGroupEntry source = locate(runner, from);
  wgpuCommandEncoderCopyBufferToBuffer(encoder_of(runner), source.buffer, source.offset, to, offset,
                                       (bytes + 3) / 4 * 4);
}

static model_status copy(Frame* frame, uint64_t to, uint64_t from, size_t bytes) {
  const WGPUBindGroupEntry target = locate((Runner*)frame, to);
  copy_words((Runner*)frame, target.buffer, target.offset, from, bytes);
  return MODEL_OK;
}

static model_status download(Frame* frame, void* to, uint64_t from, size_t bytes) {
  Runner* const runner = (Runner*)frame;
  const size_t whole = (bytes + 3) / 4 * 4;
  WGPUBuffer buffer = NULL;
  Reply given = {0};
  const model_status made = make_buffer(runner->gpu, &buffer, WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst, whole);
  if (made == MODEL_OK) copy_words(runner, buffer, 0, from, bytes);
  model_status status = submit(runner);
  TRY(made);
  if (status == MODEL_OK) {
    wgpuBufferMapAsync(buffer, WGPUMapMode_Read, 0, whole, CALLBACK_TO(WGPUBufferMapCallbackInfo, on_map, &given));
    status = await(runner->gpu, &given, MODEL_DEVICE_ERROR, "copying from the device");
  }
  if (status == MODEL_OK) memcpy(to, wgpuBufferGetConstMappedRange(buffer, 0, whole), bytes);
  wgpuBufferRelease(buffer);
  return status;
}

static model_status finish(Frame* frame) {
  uint32_t word = 0;
  return ((Runner*)frame)->encoder != NULL ? download(frame, &word, frame->bases[WEIGHTS], sizeof word) : MODEL_OK;
}

static model_status enqueue(Frame* frame) { return take_steps(frame, ON_RUN); }

// Binding 0 holds a zero, the number of the first workgroup, and the slots after those of the buffers.
static void dispatch(Runner* runner, int number, const uint64_t* slots, int count, uint32_t first, uint32_t groups) {
  const Gpu* const gpu = runner->gpu;
  const int buffers = model_plan.kernels[number].buffers;
  WGPUComputePassEncoder pass = wgpuCommandEncoderBeginComputePass(encoder_of(runner), NULL);
  uint64_t scalars[UNIFORM_BYTES / 8] = {(uint64_t)first << 32};
  WGPUBindGroupEntry entries[MODEL_PLAN_MOST_SLOTS + 1] = {
      {.buffer = runner->buffers[ZERO], .offset = runner->dispatches++ * UNIFORM_BYTES, .size = UNIFORM_BYTES}};
  for (int i = buffers; i < count; ++i) scalars[1 + i - buffers] = slots[i];
  wgpuQueueWriteBuffer(gpu->queue, entries[0].buffer, entries[0].offset, scalars, sizeof scalars);
  for (int i = 1; i <= buffers; ++i) {
    entries[i] = locate(runner, slots[i - 1]);
    entries[i].binding = (uint32_t)i;
  }
  const WGPUBindGroupDescriptor bindings = {
      .layout = gpu->layouts[number], .entryCount = 1 + (size_t)buffers, .entries = entries};
  WGPUBindGroup group = wgpuDeviceCreateBindGroup(gpu->device, &bindings);
  wgpuComputePassEncoderSetPipeline(pass, gpu->pipelines[number]);
  wgpuComputePassEncoderSetBindGroup(pass, 0, group, 0, NULL);
  wgpuComputePassEncoderDispatchWorkgroups(pass, groups, 1, 1);
  wgpuComputePassEncoderEnd(pass);
  wgpuComputePassEncoderRelease(pass);
  wgpuBindGroupRelease(group);
}

static model_status launch(Frame* frame, int number, const uint64_t* slots, int count, int64_t shards) {
  Runner* const runner = (Runner*)frame;
  const int64_t most = runner->gpu->limits.maxComputeWorkgroupsPerDimension;
  for (int64_t first = 0; first < shards; first += most) {
    if (runner->dispatches == BATCH) TRY(submit(runner));
    dispatch(runner, number, slots, count, (uint32_t)first, (uint32_t)(shards - first < most ? shards - first : most));
  }
  return MODEL_OK;
}

static model_status load_kernel(Gpu* gpu, int number) {
  const Kernel* const kernel = &model_plan.kernels[number];
  WGPUBindGroupLayoutEntry entries[MODEL_PLAN_MOST_SLOTS + 1];
  for (int i = 0; i <= kernel->buffers; ++i) {
    const WGPUBufferBindingType type = i == 0 ? WGPUBufferBindingType_Uniform : WGPUBufferBindingType_Storage;
    entries[i] = (WGPUBindGroupLayoutEntry){
        .binding = (uint32_t)i, .visibility = WGPUShaderStage_Compute, .buffer = {.type = type}};
  }
  WGPUShaderSourceWGSL source = {{.sType = WGPUSType_ShaderSourceWGSL}, {kernel->image, WGPU_STRLEN}};
  watch(gpu);
  gpu->layouts[number] = wgpuDeviceCreateBindGroupLayout(
      gpu->device, &(WGPUBindGroupLayoutDescriptor){.entryCount = 1 + (size_t)kernel->buffers, .entries = entries});
  WGPUPipelineLayout layout = wgpuDeviceCreatePipelineLayout(
      gpu->device,
      &(WGPUPipelineLayoutDescriptor){.bindGroupLayoutCount = 1, .bindGroupLayouts = &gpu->layouts[number]});
  WGPUShaderModule module =
      wgpuDeviceCreateShaderModule(gpu->device, &(WGPUShaderModuleDescriptor){.nextInChain = &source.chain});
  const WGPUComputePipelineDescriptor pipeline = {
      .layout = layout, .compute = {.module = module, .entryPoint = {kernel->name, WGPU_STRLEN}}};
  gpu->pipelines[number] = wgpuDeviceCreateComputePipeline(gpu->device, &pipeline);
  wgpuShaderModuleRelease(module);
  wgpuPipelineLayoutRelease(layout);
  return verdict(gpu, MODEL_UNSUPPORTED_DEVICE, kernel->name);
}

// Mesa's software driver ends a thread's loops after 65,535 iterations, and says nothing.
static int cuts_loops_short(WGPUAdapter adapter) {
  WGPUAdapterInfo info = {0};
  wgpuAdapterGetInfo(adapter, &info);
  const int cuts = info.device.data != NULL && info.device.length >= 8 && strncmp(info.device.data, "llvmpipe", 8) == 0;
  wgpuAdapterInfoFreeMembers(info);
  return cuts;
}

static model_status prepare(Loaded* loaded, const void* file) {
  Gpu* const gpu = &loaded->gpu;
  wgpuDeviceGetLimits(gpu->device, &gpu->limits);
  if (gpu->limits.maxStorageBufferBindingSize < MODEL_PLAN_LARGEST_ARRAY_BYTES) {
    return fail(MODEL_UNSUPPORTED_DEVICE, "a tensor is too large", "it exceeds maxStorageBufferBindingSize");
  }
  if (MODEL_PLAN_HAS_LONG_LOOPS && cuts_loops_short(gpu->adapter)) {
    return fail(MODEL_UNSUPPORTED_DEVICE, "llvmpipe", "a kernel has longer loops than it allows");
  }
  for (int i = 0; i < MODEL_PLAN_KERNELS; ++i) TRY(load_kernel(gpu, i));
  TRY(allocate(&loaded->runner.frame, ZERO, BATCH * UNIFORM_BYTES));
  return place_contents(&loaded->runner.frame, file);
}

// Frees the buffers of the bases from `first` on.
static void release(Runner* runner, int first) {
  submit(runner);
  for (int base = 0; base < EXTENT; ++base) {
    if (runner->buffers[base] != NULL && (base == ZERO || base >= first)) wgpuBufferRelease(runner->buffers[base]);
  }
  runner->frame.self = NULL;
}

model_status model_load_on(model_weights* weights, const void* file, size_t file_bytes, WGPUInstance instance,
                           WGPUAdapter adapter, WGPUDevice device) {
  Loaded* const loaded = (Loaded*)weights;
  if (weights != NULL) loaded->runner.frame.self = NULL;
  if (weights == NULL || instance == NULL || adapter == NULL || device == NULL) return MODEL_BAD_ARGUMENT;
  TRY(check_contents(file, file_bytes));
  wgpuInstanceAddRef(instance);
  wgpuAdapterAddRef(adapter);
  wgpuDeviceAddRef(device);
  *loaded = (Loaded){.runner = {.frame = {.self = &loaded->runner.frame}, .gpu = &loaded->gpu},
                     .gpu = {.instance = instance, .adapter = adapter, .device = device}};
  loaded->gpu.queue = wgpuDeviceGetQueue(device);
  const model_status status = prepare(loaded, file);
  if (status != MODEL_OK) model_unload(weights);
  return status;
}

static model_status open_default(Gpu* gpu) {
  Reply adapter = {0}, device = {0};
  if (gpu->instance == NULL) return fail(MODEL_UNSUPPORTED_DEVICE, "opening WebGPU", "there is no instance");
  const WGPURequestAdapterOptions options = {.powerPreference = WGPUPowerPreference_HighPerformance};
  wgpuInstanceRequestAdapter(gpu->instance, &options,
                             CALLBACK_TO(WGPURequestAdapterCallbackInfo, on_adapter, &adapter));
  TRY(await(gpu, &adapter, MODEL_UNSUPPORTED_DEVICE, "finding an adapter"));
  gpu->adapter = adapter.object;
  wgpuAdapterGetLimits(gpu->adapter, &gpu->limits);
  wgpuAdapterRequestDevice(gpu->adapter, &(WGPUDeviceDescriptor){.requiredLimits = &gpu->limits},
                           CALLBACK_TO(WGPURequestDeviceCallbackInfo, on_device, &device));
  TRY(await(gpu, &device, MODEL_UNSUPPORTED_DEVICE, "opening the device"));
  gpu->device = device.object;
  return MODEL_OK;
}

static void close_gpu(const Gpu* gpu) {
  for (int i = 0; i < MODEL_PLAN_KERNELS && gpu->layouts[i] != NULL; ++i) {
    if (gpu->pipelines[i] != NULL) wgpuComputePipelineRelease(gpu->pipelines[i]);
    wgpuBindGroupLayoutRelease(gpu->layouts[i]);
  }
  if (gpu->queue != NULL) wgpuQueueRelease(gpu->queue);
  if (gpu->device != NULL) wgpuDeviceRelease(gpu->device);
  if (gpu->adapter != NULL) wgpuAdapterRelease(gpu->adapter);
  if (gpu->instance != NULL) wgpuInstanceRelease(gpu->instance);
}

model_status model_load(model_weights* weights, const void* file, size_t file_bytes) {
  if (weights == NULL) return MODEL_BAD_ARGUMENT;
  ((Frame*)weights)->self = NULL;
  Gpu gpu = {.instance = wgpuCreateInstance(NULL)};
  model_status status = open_default(&gpu);
  if (status == MODEL_OK) status = model_load_on(weights, file, file_bytes, gpu.instance, gpu.adapter, gpu.device);
  close_gpu(&gpu);
  return status;
}

void model_unload(model_weights* weights) {
  if (!is_ready(weights)) return;
  release((Runner*)weights, WEIGHTS);
  close_gpu(&((Loaded*)weights)->gpu);
}

model_status model_open(model_session* session, const model_weights* weights) {
  Runner* const runner = (Runner*)session;
  if (session != NULL) runner->frame.self = NULL;
  if (session == NULL || !is_ready(weights)) return MODEL_BAD_ARGUMENT;
  *runner = *(const Runner*)weights;
  runner->frame.self = &runner->frame;
  runner->buffers[ZERO] = NULL;
  model_status status = allocate(&runner->frame, ZERO, BATCH * UNIFORM_BYTES);
  if (status == MODEL_OK) status = place_arena(&runner->frame);
  if (status != MODEL_OK) model_close(session);
  return status;
}

void model_close(model_session* session) {
  if (is_ready(session)) release((Runner*)session, ARENA);
}

model_status model_run(model_session* session, const model_call* call) {
  return is_ready(session) ? run_from_the_host((Frame*)session, call) : MODEL_BAD_ARGUMENT;
}
