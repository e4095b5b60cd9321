// Runs the steps on the host.
#include <fenv.h>

#if !defined(MODEL_NO_THREADS) && defined(__GNUC__) && (defined(__unix__) || defined(__APPLE__))
#define MODEL_PLAN_THREADS
#include <pthread.h>
#include <sched.h>
#endif

typedef struct Runner Runner;

typedef struct {
  Runner* runner;
  int number;
  char* scratch;
#ifdef MODEL_PLAN_THREADS
  pthread_t thread;
  // How many shards of its share of the launch nobody has taken. It has a cache line to itself.
  char before[64];
  int left;
  char after[64];
#endif
} Lane;

struct Runner {
  Frame frame;
  Lane own;
  model_worker* workers;
  int lanes;
  model_parallel_for* parallel_for;
  void* pool;
  // The launch in hand.
  const Kernel* kernel;
  const uint64_t* slots;
  int shards, busy_lanes;
#ifdef MODEL_PLAN_THREADS
  int started, stopping, sleepers;
  pthread_mutex_t mutex;
  pthread_cond_t alarm;
  char before[64];
  int unfinished;
#endif
};

_Static_assert(sizeof(Runner) + 64 <= MODEL_PLAN_HEAD_BYTES && sizeof(Lane) + 64 <= 512, "the objects need more room");

// The memory after the fields of one of the caller's objects.
static char* memory_of(void* object, size_t field_bytes) {
  char* const end = (char*)object + field_bytes;
  return end + (64 - (uintptr_t)end % 64) % 64;
}

static Lane* lane_at(Runner* runner, int i) { return i == 0 ? &runner->own : (Lane*)&runner->workers[i - 1]; }

// Kernels round to nearest, keep subnormals and never trap, whatever the host program has set.
#ifdef FE_DFL_ENV
static void be_strict(fenv_t* saved) {
  fegetenv(saved);
  fesetenv(FE_DFL_ENV);
}
static void be_as_before(const fenv_t* saved) { fesetenv(saved); }
#else
static void be_strict(fenv_t* saved) { (void)saved; }
static void be_as_before(const fenv_t* saved) { (void)saved; }
#endif

static void do_task(void* data, int i) {
  Runner* const runner = data;
  fenv_t saved;
  be_strict(&saved);
  runner->kernel->entry(runner->slots, i, runner->busy_lanes, lane_at(runner, i)->scratch);
  be_as_before(&saved);
}

static model_status add_workers(model_session* session, model_worker* workers, int count) {
  Runner* const runner = (Runner*)session;
  if (!is_ready(session) || runner->lanes > 1 || count < 0 || count > 4096 || (count > 0 && workers == NULL)) {
    return MODEL_BAD_ARGUMENT;
  }
  runner->workers = workers;
  runner->lanes = 1 + count;
  for (int i = 0; i < count; ++i) {
    *(Lane*)&workers[i] = (Lane){.runner = runner, .number = 1 + i, .scratch = memory_of(&workers[i], sizeof(Lane))};
  }
  return MODEL_OK;
}

model_status model_use_pool(model_session* session, model_worker* workers, int count, model_parallel_for* parallel_for,
                            void* pool) {
  if (parallel_for == NULL) return MODEL_BAD_ARGUMENT;
  TRY(add_workers(session, workers, count));
  ((Runner*)session)->parallel_for = parallel_for;
  ((Runner*)session)->pool = pool;
  return MODEL_OK;
}

@THREADS@
static model_status launch(Frame* frame, int kernel, const uint64_t* slots, int count, int64_t shards) {
  Runner* const runner = (Runner*)frame;
  (void)count;
  if (runner->lanes == 1 || shards == 1) {
    model_plan.kernels[kernel].entry(slots, 0, 1, runner->own.scratch);
    return MODEL_OK;
  }
  runner->kernel = &model_plan.kernels[kernel];
  runner->slots = slots;
  runner->busy_lanes = (int)(shards < runner->lanes ? shards : runner->lanes);
  runner->shards = (int)(shards < 4 * runner->lanes ? shards : 4 * runner->lanes);
  if (runner->parallel_for != NULL) {
    runner->parallel_for(runner->pool, do_task, runner, runner->busy_lanes);
  } else {
    share_among_threads(runner);
  }
  return MODEL_OK;
}

static model_status download(Frame* frame, void* to, uint64_t from, size_t bytes) {
  (void)frame;
  memcpy(to, (const void*)(uintptr_t)from, bytes);
  return MODEL_OK;
}

static model_status copy(Frame* frame, uint64_t to, uint64_t from, size_t bytes) {
  return download(frame, (void*)(uintptr_t)to, from, bytes);
}

static model_status take_strict_steps(Frame* frame, int phase) {
  fenv_t saved;
  be_strict(&saved);
  const model_status status = take_steps(frame, phase);
  be_as_before(&saved);
  return status;
}

model_status model_load(model_weights* weights, const void* file, size_t file_bytes) {
  Runner* const runner = (Runner*)weights;
  if (weights == NULL) return MODEL_BAD_ARGUMENT;
  *runner = (Runner){.lanes = 1};
  if (!model_plan.is_supported()) return MODEL_UNSUPPORTED_DEVICE;
  TRY(check_contents(file, file_bytes));
  char* const memory = memory_of(weights, sizeof(Runner));
  runner->frame.bases[WEIGHTS] = (uintptr_t)file;
  runner->frame.bases[PACKED] = (uintptr_t)memory;
  runner->own.scratch = memory + MODEL_PLAN_PACKED_BYTES;
  runner->frame.self = &runner->frame;
  return take_strict_steps(&runner->frame, ON_LOAD);
}

void model_unload(model_weights* weights) {
  if (is_ready(weights)) ((Frame*)weights)->self = NULL;
}

model_status model_open(model_session* session, const model_weights* weights) {
  Runner* const runner = (Runner*)session;
  if (session != NULL) runner->frame.self = NULL;
  if (session == NULL || !is_ready(weights)) return MODEL_BAD_ARGUMENT;
  char* const memory = memory_of(session, sizeof(Runner));
  *runner = (Runner){.frame = *(const Frame*)weights, .lanes = 1};
  runner->frame.bases[ARENA] = (uintptr_t)memory;
  runner->frame.bases[STATE] = (uintptr_t)(memory + MODEL_PLAN_ARENA_BYTES);
  runner->own = (Lane){.runner = runner, .scratch = memory + MODEL_PLAN_ARENA_BYTES + MODEL_PLAN_STATE_BYTES};
  runner->frame.self = &runner->frame;
  return take_steps(&runner->frame, ON_OPEN);
}

void model_close(model_session* session) {
  if (!is_ready(session)) return;
  stop_threads((Runner*)session);
  ((Frame*)session)->self = NULL;
}

model_status model_run(model_session* session, const model_call* call) {
  Frame* const frame = (Frame*)session;
  if (!is_ready(session)) return MODEL_BAD_ARGUMENT;
  TRY(bind_tensors(frame, call, 0));
  TRY(take_strict_steps(frame, ON_RUN));
  return conclude(frame);
}
