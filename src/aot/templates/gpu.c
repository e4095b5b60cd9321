// Runs the steps through CUDA's driver or HIP's runtime, which is opened at run time. They differ in little but names.
#include <dlfcn.h>

#if MODEL_PLAN_IS_CUDA
#define EITHER(in_cuda, in_hip) in_cuda
static const char* const libraries[] = {"libcuda.so.1", NULL};
#else
#define EITHER(in_cuda, in_hip) in_hip
static const char* const libraries[] = {
    "libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "/opt/rocm/lib/libamdhip64.so", NULL};
#endif

typedef struct {
  unsigned workgroups[3], threads[3], shared_bytes;
  void* stream;
  const void* attributes;
  unsigned attribute_count;
} Configuration;

typedef struct {
  _Alignas(64) uint64_t opaque[16];
} TileMap;

// Those without a name are absent from HIP, and unused there.
#define DRIVER(X)                                                                                                 \
  X(initialize, "cuInit", "hipInit", unsigned)                                                                    \
  X(version, "cuDriverGetVersion", NULL, int*)                                                                    \
  X(error_name, "cuGetErrorName", NULL, int, const char**)                                                        \
  X(device, "cuDeviceGet", "hipDeviceGet", int*, int)                                                             \
  X(retain_context, "cuDevicePrimaryCtxRetain", NULL, void**, int)                                                \
  X(release_context, "cuDevicePrimaryCtxRelease_v2", NULL, int)                                                   \
  X(get_current, "cuCtxGetCurrent", "hipGetDevice", Current*)                                                     \
  X(set_current, "cuCtxSetCurrent", "hipSetDevice", Current)                                                      \
  X(allocate, "cuMemAlloc_v2", "hipMalloc", uint64_t*, size_t)                                                    \
  X(free, "cuMemFree_v2", "hipFree", uint64_t)                                                                    \
  X(upload, "cuMemcpyHtoDAsync_v2", "hipMemcpyHtoDAsync", uint64_t, const void*, size_t, void*)                   \
  X(download, "cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync", void*, uint64_t, size_t, void*)                       \
  X(copy, "cuMemcpyDtoDAsync_v2", "hipMemcpyDtoDAsync", uint64_t, uint64_t, size_t, void*)                        \
  X(create_stream, "cuStreamCreate", "hipStreamCreateWithFlags", void**, unsigned)                                \
  X(destroy_stream, "cuStreamDestroy_v2", "hipStreamDestroy", void*)                                              \
  X(wait_for_stream, "cuStreamSynchronize", "hipStreamSynchronize", void*)                                        \
  X(load_module, "cuModuleLoadData", "hipModuleLoadData", void**, const void*)                                    \
  X(unload_module, "cuModuleUnload", "hipModuleUnload", void*)                                                    \
  X(find_function, "cuModuleGetFunction", "hipModuleGetFunction", void**, void*, const char*)                     \
  X(set_attribute, "cuFuncSetAttribute", NULL, void*, int, int)                                                   \
  X(launch, "cuLaunchKernel", "hipModuleLaunchKernel", void*, unsigned, unsigned, unsigned, unsigned, unsigned,   \
    unsigned, unsigned, void*, void**, void**)                                                                    \
  X(launch_with, "cuLaunchKernelEx", NULL, const Configuration*, void*, void**, void**)                           \
  X(encode, MODEL_PLAN_MOST_BOXES > 0 ? "cuTensorMapEncodeTiled" : NULL, NULL, TileMap*, int, unsigned, uint64_t, \
    const uint64_t*, const uint64_t*, const unsigned*, const unsigned*, int, int, int, int)                       \
  X(begin_capture, "cuStreamBeginCapture_v2", NULL, void*, int)                                                   \
  X(end_capture, "cuStreamEndCapture", NULL, void*, void**)                                                       \
  X(instantiate, "cuGraphInstantiateWithFlags", NULL, void**, void*, unsigned long long)                          \
  X(destroy_graph, "cuGraphDestroy", NULL, void*)                                                                 \
  X(launch_graph, "cuGraphLaunch", NULL, void*, void*)                                                            \
  X(destroy_executable, "cuGraphExecDestroy", NULL, void*)

// What a thread makes current to work with one GPU: a context, or a device's number.
typedef EITHER(void*, int) Current;

typedef struct {
#define FIELD(field, in_cuda, in_hip, ...) int (*field)(__VA_ARGS__);
  DRIVER(FIELD)
  int number, starts_early;
  Current context;
  void *modules[MODEL_PLAN_KERNELS + 1], *functions[MODEL_PLAN_KERNELS + 1];
} Gpu;

typedef struct {
  Frame frame;
  const Gpu* gpu;
  void *own_stream, *stream;
  uint64_t memory[EXTENT];
  // A run that keeps coming with the same bases is recorded as a graph.
  void* graph;
  uint64_t last_bases[BASES], recorded_bases[BASES], streak, patience;
} Runner;

typedef struct {
  Runner runner;
  Gpu gpu;
} Loaded;

_Static_assert(sizeof(Loaded) <= MODEL_PLAN_HEAD_BYTES, "the objects need more room");

// Takes the status of any failure but a lack of memory.
static model_status check(const Gpu* gpu, const char* action, int result, model_status status) {
  enum { OUT_OF_MEMORY = 2 };
  if (result == 0) return MODEL_OK;
  char number[32];
  const char* name = NULL;
  snprintf(number, sizeof number, "error %d", result);
  if (gpu->error_name != NULL) gpu->error_name(result, &name);
  return fail(result == OUT_OF_MEMORY ? MODEL_OUT_OF_RESOURCES : status, action, name != NULL ? name : number);
}

#define CALL(function, ...) check(gpu, #function, gpu->function(__VA_ARGS__), MODEL_DEVICE_ERROR)
#define DEMAND(function, ...) TRY(check(gpu, #function, gpu->function(__VA_ARGS__), MODEL_UNSUPPORTED_DEVICE))

static model_status find(void* library, const char* name, void* function) {
  void* const address = name != NULL ? dlsym(library, name) : NULL;
  memcpy(function, &address, sizeof address);
  return name == NULL || address != NULL ? MODEL_OK : fail(MODEL_UNSUPPORTED_DEVICE, "the driver is too old for", name);
}

// The library stays open, as drivers don't like to be unloaded.
static model_status open_gpu(Gpu* gpu, int ordinal) {
  void* library = NULL;
  for (int i = 0; library == NULL && libraries[i] != NULL; ++i) library = dlopen(libraries[i], RTLD_NOW);
  if (library == NULL) return fail(MODEL_UNSUPPORTED_DEVICE, "no driver", dlerror());
#define FIND(field, in_cuda, in_hip, ...) TRY(find(library, EITHER(in_cuda, in_hip), &gpu->field));
  DRIVER(FIND)
  DEMAND(initialize, 0);
  DEMAND(device, &gpu->number, ordinal);
#if MODEL_PLAN_IS_CUDA
  int version = 0;
  DEMAND(version, &version);
  gpu->starts_early = MODEL_PLAN_KERNELS_WAIT && version >= 12030;
  DEMAND(retain_context, &gpu->context, gpu->number);
#else
  gpu->context = gpu->number;
#endif
  return MODEL_OK;
}

// Returns what to make current afterwards. A failure shows in the next call.
static Current enter(const Gpu* gpu) {
  Current before = 0;
  gpu->get_current(&before);
  gpu->set_current(gpu->context);
  return before;
}

static model_status load_kernels(Gpu* gpu) {
  enum { MOST_DYNAMIC_BYTES = 8 };
  for (int i = 0; i < MODEL_PLAN_KERNELS; ++i) {
    const Kernel* kernel = &model_plan.kernels[i];
    DEMAND(load_module, &gpu->modules[i], kernel->image);
    DEMAND(find_function, &gpu->functions[i], gpu->modules[i], kernel->name);
    if (kernel->shared_bytes > 0)
      DEMAND(set_attribute, gpu->functions[i], MOST_DYNAMIC_BYTES, (int)kernel->shared_bytes);
  }
  return MODEL_OK;
}

static model_status allocate(Frame* frame, int base, size_t bytes) {
  Runner* const runner = (Runner*)frame;
  const Gpu* const gpu = runner->gpu;
  if (runner->memory[base] == 0) TRY(CALL(allocate, &runner->memory[base], bytes));
  frame->bases[base] = runner->memory[base];
  return MODEL_OK;
}

static model_status upload(Frame* frame, uint64_t to, const void* from, size_t bytes) {
  const Gpu* const gpu = ((Runner*)frame)->gpu;
  return CALL(upload, to, from, bytes, ((Runner*)frame)->stream);
}

static model_status copy(Frame* frame, uint64_t to, uint64_t from, size_t bytes) {
  const Gpu* const gpu = ((Runner*)frame)->gpu;
  return CALL(copy, to, from, bytes, ((Runner*)frame)->stream);
}

static model_status finish(Frame* frame) {
  const Gpu* const gpu = ((Runner*)frame)->gpu;
  return CALL(wait_for_stream, ((Runner*)frame)->stream);
}

static model_status download(Frame* frame, void* to, uint64_t from, size_t bytes) {
  const Gpu* const gpu = ((Runner*)frame)->gpu;
  TRY(CALL(download, to, from, bytes, ((Runner*)frame)->stream));
  return finish(frame);
}

// From an address, the element at which the array starts, its extents, and the strides of all but the first.
static model_status encode(const Gpu* gpu, const Box* box, const uint64_t* slots, TileMap* map) {
  enum { BYTES = 0, HALVES = 1, TF32 = 11, NOT_INTERLEAVED = 0, SWIZZLE_128 = 3, FETCH_128 = 2, ZEROS = 0 };
  static const unsigned every_element[5] = {1, 1, 1, 1, 1};
  const uint64_t size = (uint64_t)box->element_bytes;
  uint64_t extents[5] = {0}, strides[5] = {0};
  for (int axis = 0; axis < box->rank; ++axis) extents[axis] = slots[2 + axis] > 0 ? slots[2 + axis] : 1;
  for (int axis = 1; axis < box->rank; ++axis) strides[axis - 1] = slots[1 + box->rank + axis] * size;
  const int type = size == 4 ? TF32 : size == 2 ? HALVES : BYTES;
  return CALL(encode, map, type, (unsigned)box->rank, slots[0] + slots[1] * size, extents, strides, box->extents,
              every_element, NOT_INTERLEAVED, SWIZZLE_128, FETCH_128, ZEROS);
}

// The last slots describe the kernel's last parameters, which are tile maps.
static model_status launch(Frame* frame, int number, const uint64_t* slots, int count, int64_t shards) {
  static const struct {
    int name;
    _Alignas(8) int value[16];
  } start_early = {6, {1}};
  const Gpu* const gpu = ((Runner*)frame)->gpu;
  const Kernel* const kernel = &model_plan.kernels[number];
  void* const stream = ((Runner*)frame)->stream;
  void* parameters[MODEL_PLAN_MOST_SLOTS + 1];
  TileMap maps[MODEL_PLAN_MOST_BOXES + 1];
  if (shards > INT32_MAX) return fail(MODEL_DEVICE_ERROR, kernel->name, "the grid is too large");
  for (int i = kernel->box_count; i-- > 0;) {
    count -= 2 * kernel->boxes[i].rank + 1;
    TRY(encode(gpu, &kernel->boxes[i], slots + count, &maps[i]));
  }
  for (int i = 0; i < count; ++i) parameters[i] = (void*)(uintptr_t)&slots[i];
  for (int i = 0; i < kernel->box_count; ++i) parameters[count + i] = &maps[i];
  const Configuration early = {{(unsigned)shards, 1, 1},
                               {kernel->threads_x, kernel->threads_y, 1},
                               kernel->shared_bytes,
                               stream,
                               &start_early,
                               1};
  if (gpu->starts_early) return CALL(launch_with, &early, gpu->functions[number], parameters, NULL);
  return CALL(launch, gpu->functions[number], (unsigned)shards, 1, 1, kernel->threads_x, kernel->threads_y, 1,
              kernel->shared_bytes, stream, parameters, NULL);
}

// Leaves no graph if it fails, and the kernels are then launched one by one.
static void record(Runner* runner) {
  enum { RELAXED = 2 };
  const Gpu* const gpu = runner->gpu;
  void *const stream = runner->stream, *graph = NULL;
  if (runner->graph != NULL) gpu->destroy_executable(runner->graph);
  runner->graph = NULL;
  runner->patience *= 2;  // so that a caller who keeps changing spends less and less on this
  memcpy(runner->recorded_bases, runner->frame.bases, sizeof runner->recorded_bases);
  if (gpu->begin_capture(runner->own_stream, RELAXED) != 0) return;
  runner->stream = runner->own_stream;
  const model_status status = take_steps(&runner->frame, ON_RUN);
  runner->stream = stream;
  if (gpu->end_capture(runner->own_stream, &graph) != 0) return;
  if (status != MODEL_OK || gpu->instantiate(&runner->graph, graph, 0) != 0) runner->graph = NULL;
  gpu->destroy_graph(graph);
}

static model_status enqueue(Frame* frame) {
  Runner* const runner = (Runner*)frame;
  const Gpu* const gpu = runner->gpu;
  const size_t bytes = sizeof frame->bases;
  if (gpu->begin_capture == NULL || MODEL_PLAN_PREDICATES > 0) return take_steps(frame, ON_RUN);
  runner->streak = memcmp(runner->last_bases, frame->bases, bytes) == 0 ? runner->streak + 1 : 1;
  memcpy(runner->last_bases, frame->bases, bytes);
  if (runner->graph == NULL || memcmp(runner->recorded_bases, frame->bases, bytes) != 0) {
    if (runner->streak < runner->patience) return take_steps(frame, ON_RUN);
    record(runner);
  }
  return runner->graph != NULL ? CALL(launch_graph, runner->graph, runner->stream) : take_steps(frame, ON_RUN);
}

static model_status open_stream(Runner* runner) {
  enum { NON_BLOCKING = 1 };
  const Gpu* const gpu = runner->gpu;
  TRY(CALL(create_stream, &runner->own_stream, NON_BLOCKING));
  runner->stream = runner->own_stream;
  return MODEL_OK;
}

static void release(Runner* runner) {
  const Gpu* const gpu = runner->gpu;
  if (runner->graph != NULL) gpu->destroy_executable(runner->graph);
  if (runner->own_stream != NULL) gpu->destroy_stream(runner->own_stream);
  for (int base = 0; base < EXTENT; ++base) {
    if (runner->memory[base] != 0) gpu->free(runner->memory[base]);
  }
  runner->frame.self = NULL;
}

model_status model_load_on(model_weights* weights, const void* file, size_t file_bytes, int gpu) {
  Loaded* const loaded = (Loaded*)weights;
  if (weights == NULL) return MODEL_BAD_ARGUMENT;
  *loaded = (Loaded){.runner = {.gpu = &loaded->gpu}};
  TRY(check_contents(file, file_bytes));
  TRY(open_gpu(&loaded->gpu, gpu));
  loaded->runner.frame.self = &loaded->runner.frame;
  const Current before = enter(&loaded->gpu);
  model_status status = load_kernels(&loaded->gpu);
  if (status == MODEL_OK) status = open_stream(&loaded->runner);
  if (status == MODEL_OK) status = place_contents(&loaded->runner.frame, file);
  loaded->gpu.set_current(before);
  if (status != MODEL_OK) model_unload(weights);
  return status;
}

model_status model_load(model_weights* weights, const void* file, size_t file_bytes) {
  return model_load_on(weights, file, file_bytes, 0);
}

void model_unload(model_weights* weights) {
  if (!is_ready(weights)) return;
  const Gpu* const gpu = &((Loaded*)weights)->gpu;
  const Current before = enter(gpu);
  release((Runner*)weights);
  for (int i = 0; i < MODEL_PLAN_KERNELS && gpu->modules[i] != NULL; ++i) gpu->unload_module(gpu->modules[i]);
  gpu->set_current(before);
  if (gpu->release_context != NULL) gpu->release_context(gpu->number);
}

model_status model_open(model_session* session, const model_weights* weights) {
  Runner* const runner = (Runner*)session;
  if (session != NULL) runner->frame.self = NULL;
  if (session == NULL || !is_ready(weights)) return MODEL_BAD_ARGUMENT;
  *runner = (Runner){.frame = *(const Frame*)weights, .gpu = &((const Loaded*)weights)->gpu, .patience = 2};
  runner->frame.self = &runner->frame;
  const Current before = enter(runner->gpu);
  model_status status = open_stream(runner);
  if (status == MODEL_OK) status = place_arena(&runner->frame);
  if (status != MODEL_OK) release(runner);
  runner->gpu->set_current(before);
  return status;
}

void model_close(model_session* session) {
  if (!is_ready(session)) return;
  const Gpu* const gpu = ((Runner*)session)->gpu;
  const Current before = enter(gpu);
  release((Runner*)session);
  gpu->set_current(before);
}

static model_status run_in_place(Frame* frame, const model_call* call) {
  TRY(bind_tensors(frame, call, 16));
  TRY(enqueue(frame));
  TRY(finish(frame));
  return conclude(frame);
}

static model_status run_by(model_status (*run)(Frame*, const model_call*), Runner* runner, const model_call* call,
                           void* stream) {
  const Current before = enter(runner->gpu);
  runner->stream = stream;
  const model_status status = run(&runner->frame, call);
  runner->gpu->set_current(before);
  return status;
}

model_status model_run(model_session* session, const model_call* call) {
  Runner* const runner = (Runner*)session;
  return is_ready(session) ? run_by(run_from_the_host, runner, call, runner->own_stream) : MODEL_BAD_ARGUMENT;
}

model_status model_run_on_device(model_session* session, const model_call* call, void* stream) {
  return is_ready(session) ? run_by(run_in_place, (Runner*)session, call, stream) : MODEL_BAD_ARGUMENT;
}
