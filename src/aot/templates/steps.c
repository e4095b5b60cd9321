// Checks what the caller gives, and walks the plan's steps.

#define TRY(call)                            \
  do {                                       \
    const model_status outcome = (call);     \
    if (outcome != MODEL_OK) return outcome; \
  } while (0)

enum { TENSORS = MODEL_INPUTS + MODEL_OUTPUTS };

// The start of every device's weights and sessions.
typedef struct Frame {
  // Itself, once it is ready and for as long as it has not moved.
  const struct Frame* self;
  uint64_t bases[BASES];
} Frame;

// Each kind of device defines these. They take effect in order, and a download waits.
static model_status launch(Frame* frame, int kernel, const uint64_t* slots, int count, int64_t shards);
static model_status copy(Frame* frame, uint64_t to, uint64_t from, size_t bytes);
static model_status download(Frame* frame, void* to, uint64_t from, size_t bytes);

static int is_ready(const void* object) { return object != NULL && ((const Frame*)object)->self == object; }
static uint64_t value_of(const uint64_t* bases, Argument argument) { return bases[argument.base] + argument.offset; }

static const model_tensor* tensor_at(int i) {
  return i < MODEL_INPUTS ? model_inputs + i : model_outputs + (i - MODEL_INPUTS);
}

static uintptr_t address_at(const model_call* call, int i) {
  return (uintptr_t)(i < MODEL_INPUTS ? *(call->inputs + i) : *(call->outputs + (i - MODEL_INPUTS)));
}

static model_status check_contents(const void* file, size_t bytes) {
  enum { HEADER_BYTES = 256 };
  struct {
    char magic[8];
    uint64_t version, build[2], bytes, checksum;
  } header;
  if (file == NULL || (uintptr_t)file % 8 != 0) return MODEL_BAD_ARGUMENT;
  if (bytes < HEADER_BYTES) return MODEL_DAMAGED_WEIGHTS;
  memcpy(&header, file, sizeof header);
  if (memcmp(header.magic, "MINDWGTS", sizeof header.magic) != 0) return MODEL_DAMAGED_WEIGHTS;
  if (header.version != 1 || header.build[0] != MODEL_PLAN_BUILD_LOW || header.build[1] != MODEL_PLAN_BUILD_HIGH) {
    return MODEL_OTHER_BUILD;
  }
  if (bytes != MODEL_FILE_BYTES || header.bytes != bytes) return MODEL_DAMAGED_WEIGHTS;
  const uint64_t sum = checksum((const char*)file + HEADER_BYTES, bytes - HEADER_BYTES);
  return sum == header.checksum ? MODEL_OK : MODEL_DAMAGED_WEIGHTS;
}

static model_status bind_extents(uint64_t* bases, const int64_t* extents) {
  for (int i = 0; model_axes[i].name != NULL; ++i) {
    if (extents == NULL) return MODEL_BAD_ARGUMENT;
    if (extents[i] < 1 || extents[i] > model_axes[i].bound) return MODEL_BAD_EXTENT;
  }
  model_plan.find_extents(extents, bases + EXTENT);
  return MODEL_OK;
}

static size_t bytes_of(const model_tensor* tensor, const uint64_t* bases, int64_t* shape) {
  size_t bytes = tensor->element_bytes;
  for (int axis = 0; axis < tensor->rank; ++axis) {
    const uint64_t extent = value_of(bases, model_plan.arguments[tensor->opaque + axis]);
    if (shape != NULL) shape[axis] = (int64_t)extent;
    bytes *= (size_t)extent;
  }
  return bytes;
}

// Makes the call's tensors the bases. `alignment` is 0 for that of an element.
static model_status bind_tensors(Frame* frame, const model_call* call, size_t alignment) {
  size_t bytes[TENSORS + 1];
  if (call == NULL) return MODEL_BAD_ARGUMENT;
  TRY(bind_extents(frame->bases, call->extents));
  for (int i = 0; i < TENSORS; ++i) {
    const uintptr_t start = address_at(call, i);
    bytes[i] = bytes_of(tensor_at(i), frame->bases, NULL);
    // A kernel may read, and then ignore, the first element of an empty tensor.
    frame->bases[TENSOR + i] = bytes[i] > 0 ? start : frame->bases[ARENA];
    if (bytes[i] == 0) continue;
    if (start == 0 || start % (alignment > 0 ? alignment : tensor_at(i)->element_bytes) != 0) return MODEL_BAD_ARGUMENT;
    for (int other = 0; other < i && i >= MODEL_INPUTS; ++other) {
      const uintptr_t from = address_at(call, other);
      if (bytes[other] > 0 && start < from + bytes[other] && from < start + bytes[i]) return MODEL_BAD_ARGUMENT;
    }
  }
  return MODEL_OK;
}

// Reads each predicate once, as that waits for the device. `known` holds 0 until then, and 1 more than its value after.
static model_status test_guard(Frame* frame, const Step* step, unsigned char* known, int* is_allowed) {
  *is_allowed = 1;
  for (int i = 0; i < step->conditions && *is_allowed; ++i) {
    const Condition* condition = &model_plan.conditions[step->first_condition + i];
    if (known[condition->predicate] == 0) {
      unsigned char value = 0;
      TRY(download(frame, &value, value_of(frame->bases, condition->place), 1));
      known[condition->predicate] = value != 0 ? 2 : 1;
    }
    *is_allowed = known[condition->predicate] == 1 + condition->holds;
  }
  return MODEL_OK;
}

static model_status take_steps(Frame* frame, int phase) {
  unsigned char known[MODEL_PLAN_PREDICATES + 1] = {0};
  uint64_t slots[MODEL_PLAN_MOST_SLOTS + 2] = {0};
  for (int i = model_plan.phases[phase]; i < model_plan.phases[phase + 1]; ++i) {
    const Step* step = &model_plan.steps[i];
    const Argument* arguments = &model_plan.arguments[step->first_argument];
    const int64_t shards = (int64_t)value_of(frame->bases, arguments[0]);
    int is_allowed = 0;
    TRY(test_guard(frame, step, known, &is_allowed));
    if (!is_allowed || shards <= 0) continue;
    for (int slot = 0; slot < step->slots; ++slot) slots[slot] = value_of(frame->bases, arguments[1 + slot]);
    TRY(step->kernel == COPY ? copy(frame, slots[0], slots[1], (size_t)shards)
                             : launch(frame, step->kernel, slots, step->slots, shards));
  }
  return MODEL_OK;
}

// A kernel that meets an index out of range raises a flag, which is the first word of the state.
static model_status conclude(Frame* frame) {
  uint64_t fault = 0;
  frame->bases[DRAW] += MODEL_PLAN_DRAWS;
  if (MODEL_PLAN_CHECKS_INDICES) TRY(download(frame, &fault, frame->bases[STATE], sizeof fault));
  return fault == 0 ? MODEL_OK : MODEL_INDEX_OUT_OF_RANGE;
}

model_status model_measure(const model_tensor* tensor, const int64_t* extents, int64_t* shape, size_t* bytes) {
  uint64_t bases[BASES] = {0};
  if (tensor == NULL || tensor->name == NULL) return MODEL_BAD_ARGUMENT;
  TRY(bind_extents(bases, extents));
  const size_t size = bytes_of(tensor, bases, shape);
  if (bytes != NULL) *bytes = size;
  return MODEL_OK;
}

void model_seed(model_session* session, uint64_t seed) {
  if (!is_ready(session)) return;
  ((Frame*)session)->bases[SEED] = seed;
  ((Frame*)session)->bases[DRAW] = 0;
}

const char* model_status_text(model_status status) {
  switch (status) {
    case MODEL_OK: return "success";
    case MODEL_BAD_ARGUMENT:
      return "a pointer is null or misaligned, an output overlaps a tensor, or an object isn't ready";
    case MODEL_BAD_EXTENT: return "the extent of a dynamic axis is below 1 or above its bound";
    case MODEL_DAMAGED_WEIGHTS: return "the weights file is cut short or changed, or holds no weights";
    case MODEL_OTHER_BUILD: return "the weights file belongs to another build";
    case MODEL_INDEX_OUT_OF_RANGE: return "an index is out of range";
    case MODEL_UNSUPPORTED_DEVICE: return "the device is absent, or lacks what this build needs";
    case MODEL_OUT_OF_RESOURCES: return "the device is out of memory or of threads";
    case MODEL_DEVICE_ERROR: return "the device failed";
  }
  return "unknown status";
}
