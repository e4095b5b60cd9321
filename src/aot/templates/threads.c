#ifdef MODEL_PLAN_THREADS

// Each thread has a run of a launch's shards, so it meets the same data launch after launch, and then takes what the
// others have left. A launch waits for shards and never for threads: one that is asleep or has no core delays nothing.

static int peek(const int* word) { return __atomic_load_n(word, __ATOMIC_SEQ_CST); }
static int add(int* word, int amount) { return __atomic_add_fetch(word, amount, __ATOMIC_SEQ_CST); }
static int first_shard(const Runner* runner, int lane) { return lane * runner->shards / runner->busy_lanes; }

// Where threads outnumber cores, the one that is awaited may need this one's.
static void relax(int polls) {
  if (polls % 128 == 127) sched_yield();
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("isb");
#endif
}

// The launch is read only after a claim, which keeps it from ending until the shard is reported.
static void work(const Lane* own) {
  Runner* const runner = own->runner;
  for (int distance = 0; distance < runner->lanes; ++distance) {
    Lane* const lane = lane_at(runner, (own->number + distance) % runner->lanes);
    int finished = 0;
    for (int left = peek(&lane->left); left > 0; left = peek(&lane->left)) {
      if (!__atomic_compare_exchange_n(&lane->left, &left, left - 1, 1, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) continue;
      runner->kernel->entry(runner->slots, first_shard(runner, lane->number + 1) - left, runner->shards, own->scratch);
      ++finished;
    }
    if (finished > 0 && add(&runner->unfinished, -finished) == 0) return;
  }
}

static int is_wanted(const Lane* lane) { return peek(&lane->left) > 0 || peek(&lane->runner->stopping); }

// Spins for long enough to bridge the gap between kernels, and then sleeps.
static void wait_until_wanted(const Lane* lane) {
  Runner* const runner = lane->runner;
  for (int polls = 0; polls < 8192; ++polls) {
    if (is_wanted(lane)) return;
    relax(polls);
  }
  pthread_mutex_lock(&runner->mutex);
  add(&runner->sleepers, 1);  // before the test, so either this thread sees the work or the waker sees a sleeper
  if (!is_wanted(lane)) pthread_cond_wait(&runner->alarm, &runner->mutex);
  add(&runner->sleepers, -1);
  pthread_mutex_unlock(&runner->mutex);
}

static void wake(Runner* runner) {
  if (peek(&runner->sleepers) == 0) return;
  pthread_mutex_lock(&runner->mutex);
  pthread_mutex_unlock(&runner->mutex);
  pthread_cond_broadcast(&runner->alarm);
}

static void* serve(void* data) {
  const Lane* const lane = data;
  fenv_t saved;
  be_strict(&saved);
  while (!peek(&lane->runner->stopping)) {
    wait_until_wanted(lane);
    work(lane);
  }
  return NULL;
}

static void share_among_threads(Runner* runner) {
  add(&runner->unfinished, runner->shards);
  for (int i = runner->busy_lanes; i-- > 0;) {
    __atomic_store_n(&lane_at(runner, i)->left, first_shard(runner, i + 1) - first_shard(runner, i), __ATOMIC_RELEASE);
  }
  add(&runner->sleepers, 0);  // orders those stores before the look at the sleepers
  wake(runner);
  work(&runner->own);
  for (int polls = 0; peek(&runner->unfinished) > 0; polls = (polls + 1) % 128) relax(polls);
}

static void stop_threads(Runner* runner) {
  if (runner->lanes == 1 || runner->parallel_for != NULL) return;
  add(&runner->stopping, 1);
  wake(runner);
  for (; runner->started > 0; --runner->started) pthread_join(lane_at(runner, runner->started)->thread, NULL);
  pthread_cond_destroy(&runner->alarm);
  pthread_mutex_destroy(&runner->mutex);
  runner->stopping = 0;
  runner->lanes = 1;
}

model_status model_start_threads(model_session* session, model_worker* workers, int count) {
  Runner* const runner = (Runner*)session;
  TRY(add_workers(session, workers, count));
  runner->parallel_for = NULL;
  if (count == 0) return MODEL_OK;
  pthread_mutex_init(&runner->mutex, NULL);
  pthread_cond_init(&runner->alarm, NULL);
  for (; runner->started < count; ++runner->started) {
    Lane* const lane = lane_at(runner, runner->started + 1);
    if (pthread_create(&lane->thread, NULL, serve, lane) == 0) continue;
    stop_threads(runner);
    return MODEL_OUT_OF_RESOURCES;
  }
  return MODEL_OK;
}

#else

static void share_among_threads(Runner* runner) { (void)runner; }
static void stop_threads(Runner* runner) { (void)runner; }

model_status model_start_threads(model_session* session, model_worker* workers, int count) {
  return count > 0 ? MODEL_OUT_OF_RESOURCES : add_workers(session, workers, count);
}

#endif
