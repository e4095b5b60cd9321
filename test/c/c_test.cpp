// test/package/c has a program that is compiled as C.
#include <array>
#include <thread>

#include "c/model.h"
#include "mind/mind_c.h"
#include "support/file.h"
#include "tensor/checks.h"

namespace {

/// Passes for the place in which a function returns a handle, and then for that handle.
template <class T, void (*destroy)(T*)>
class Owned {
 public:
  Owned() = default;
  Owned(Owned&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  ~Owned() { destroy(handle_); }
  operator T*() const { return handle_; }
  T** out() {
    destroy(handle_);
    return &handle_;
  }

 private:
  T* handle_ = nullptr;
};
using CRuntime = Owned<mind_runtime, mind_runtime_destroy>;
using CTensor = Owned<mind_tensor, mind_tensor_destroy>;
using CMap = Owned<mind_tensor_map, mind_tensor_map_destroy>;
using CProgram = Owned<mind_program, mind_program_destroy>;

void succeeds(mind_status status) { REQUIRE_MESSAGE(status == MIND_OK, std::string(mind_last_error())); }

bool fails(mind_status status, mind_status expected, const char* part) {
  const bool as_expected = status == expected && std::string_view(mind_last_error()).find(part) != std::string::npos;
  if (!as_expected) MESSAGE("status ", status, ": ", std::string(mind_last_error()));
  return as_expected;
}

template <class T>
void put(mind_tensor_map* map, const char* name, const std::vector<T>& data, const std::vector<int64_t>& shape) {
  CTensor tensor;
  succeeds(mind_tensor_create(nullptr, static_cast<mind_dtype>(mind::dtype_of<T>), shape.data(), std::ssize(shape),
                              data.data(), data.size() * sizeof(T), tensor.out()));
  succeeds(mind_tensor_map_set(map, name, tensor));
}

CMap lookup_inputs(const std::vector<int64_t>& ids) {
  CMap map;
  succeeds(mind_tensor_map_create(map.out()));
  put(map, "x", std::vector<float>(2 * ids.size(), 0.5), {std::ssize(ids), 2});
  put(map, "ids", ids, {std::ssize(ids)});
  return map;
}

std::vector<float> elements_of(const mind_tensor_map* map, const char* name) {
  const mind_tensor* tensor = nullptr;
  const mind_tensor_spec* spec = nullptr;
  succeeds(mind_tensor_map_get(map, name, &tensor));
  succeeds(mind_tensor_get_spec(tensor, &spec));
  std::vector<float> elements(spec->elements);
  succeeds(mind_tensor_read(tensor, MIND_F32, elements.data(), elements.size() * sizeof(float)));
  return elements;
}

struct CModel {
  CModel() {
    save_lookup_model(path);
    succeeds(mind_program_load(nullptr, path.c_str(), nullptr, program.out()));
  }
  mind::support::TemporaryDirectory folder;
  std::string path = folder.path() / "lookup.ONNX";
  CProgram program;
  CMap outputs;
};

TEST_CASE("C: each dtype is the one of its name") {
  using enum mind::DType;
  const std::map<mind_dtype, mind::DType> pairs = {
      {MIND_BOOL, bool_},    {MIND_I8, i8},   {MIND_I16, i16},   {MIND_I32, i32}, {MIND_I64, i64},
      {MIND_U8, u8},         {MIND_U16, u16}, {MIND_U32, u32},   {MIND_U64, u64}, {MIND_F8E4M3, f8e4m3},
      {MIND_F8E5M2, f8e5m2}, {MIND_F16, f16}, {MIND_BF16, bf16}, {MIND_F32, f32}, {MIND_F64, f64}};
  for (const auto& [ours, theirs] : pairs) {
    CHECK(ours == static_cast<int>(theirs));
    CHECK(mind_dtype_size(ours) == element_size(theirs));
  }
  CHECK(mind_dtype_size(-1) == 0);
  CHECK(mind_dtype_size(MIND_F64 + 1) == 0);
}

TEST_CASE("C: a tensor copies its data, describes itself and converts as it is read") {
  const std::array<int64_t, 2> shape = {2, 2}, empty = {int64_t{1} << 20, 0};
  std::array<int16_t, 4> data = {1, -2, 3, 4};
  CTensor tensor;
  succeeds(mind_tensor_create(nullptr, MIND_I16, shape.data(), 2, data.data(), sizeof data, tensor.out()));
  data = {};
  const mind_tensor_spec* spec = nullptr;
  succeeds(mind_tensor_get_spec(tensor, &spec));
  CHECK((spec->dtype == MIND_I16 && spec->rank == 2 && spec->shape[1] == 2 && spec->elements == 4));
  std::array<float, 5> read = {9, 9, 9, 9, 9};
  CHECK(fails(mind_tensor_read(tensor, MIND_F32, read.data(), 15), MIND_ARGUMENT_ERROR, "need 16 bytes"));
  succeeds(mind_tensor_read(tensor, MIND_F32, read.data(), sizeof read));
  CHECK(read == std::array<float, 5>{1, -2, 3, 4, 9});

  succeeds(mind_tensor_create(nullptr, MIND_F32, nullptr, 0, &read[2], sizeof(float), tensor.out()));
  succeeds(mind_tensor_read(tensor, MIND_I16, data.data(), sizeof data));
  CHECK(data[0] == 3);
  succeeds(mind_tensor_create(nullptr, MIND_F32, empty.data(), 2, nullptr, 0, tensor.out()));
  succeeds(mind_tensor_read(tensor, MIND_F32, nullptr, 0));
}

TEST_CASE("C: a bad tensor gets a status and a null handle") {
  const std::array<uint8_t, 8> data = {2};
  const auto create = [&](mind_dtype dtype, const std::vector<int64_t>& shape, size_t bytes) {
    auto* tensor = reinterpret_cast<mind_tensor*>(&bytes);
    const mind_status status = mind_tensor_create(nullptr, dtype, shape.data(), 2, data.data(), bytes, &tensor);
    CHECK(tensor == nullptr);
    return status;
  };
  CHECK(fails(create(15, {1, 2}, 8), MIND_ARGUMENT_ERROR, "15 is no dtype"));
  CHECK(fails(create(MIND_F32, {1, 2}, 4), MIND_ARGUMENT_ERROR, "[1, 2] needs 8 bytes, not 4"));
  CHECK(fails(create(MIND_F32, {-1, 2}, 8), MIND_SHAPE_ERROR, "negative"));
  CHECK(fails(create(MIND_F32, {int64_t{1} << 62, 4}, 0), MIND_SHAPE_ERROR, "too large"));
  CHECK(fails(create(MIND_F32, {}, 8), MIND_ARGUMENT_ERROR, "'shape' is null"));
  CHECK(fails(create(MIND_BOOL, {1, 2}, 2), MIND_DTYPE_ERROR, "neither 0 nor 1"));
}

TEST_CASE_FIXTURE(CModel, "C: each pointer that is needed may be null, for a status") {
  const CMap map = lookup_inputs({0});
  const mind_tensor *tensor = nullptr, *found = nullptr;
  succeeds(mind_tensor_map_get(map, "x", &tensor));
  const mind_tensor_spec* spec = nullptr;
  const char *file = path.c_str(), *name = nullptr;
  size_t count = 0;
  CTensor made;
  CProgram loaded;
  const mind_load_options no_bounds = {sizeof no_bounds, nullptr, nullptr, 1, nullptr};
  // clang-format off
  const std::vector<mind_status> statuses = {
      mind_runtime_create(nullptr, nullptr), mind_runtime_get_stats(nullptr, nullptr),
      mind_tensor_create(nullptr, MIND_U8, nullptr, 0, nullptr, 1, made.out()),
      mind_tensor_create(nullptr, MIND_U8, nullptr, 0, &count, 1, nullptr),
      mind_tensor_get_spec(nullptr, &spec), mind_tensor_get_spec(tensor, nullptr),
      mind_tensor_read(nullptr, MIND_F32, &count, 8), mind_tensor_read(tensor, MIND_F32, nullptr, 8),
      mind_tensor_load_npy(nullptr, nullptr, made.out()), mind_tensor_load_npy(nullptr, file, nullptr),
      mind_tensor_save_npy(nullptr, file), mind_tensor_save_npy(tensor, nullptr), mind_tensor_map_create(nullptr),
      mind_tensor_map_set(nullptr, "x", tensor), mind_tensor_map_set(map, nullptr, tensor),
      mind_tensor_map_set(map, "x", nullptr), mind_tensor_map_get(nullptr, "x", &found),
      mind_tensor_map_get(map, nullptr, &found), mind_tensor_map_get(map, "x", nullptr),
      mind_tensor_map_get_count(nullptr, &count), mind_tensor_map_get_name(nullptr, 0, &name),
      mind_tensor_map_load_safetensors(nullptr, nullptr, outputs.out()),
      mind_tensor_map_save_safetensors(nullptr, file), mind_tensor_map_save_safetensors(map, nullptr),
      mind_program_load(nullptr, nullptr, nullptr, loaded.out()), mind_program_load(nullptr, file, nullptr, nullptr),
      mind_program_load(nullptr, file, &no_bounds, loaded.out()),
      mind_program_get_input_count(nullptr, &count), mind_program_get_input(nullptr, 0, &spec),
      mind_program_get_output_count(nullptr, &count), mind_program_get_output(nullptr, 0, &spec),
      mind_program_run(nullptr, map, outputs.out()), mind_program_run(program, nullptr, outputs.out()),
      mind_program_run(program, map, nullptr)};
  // clang-format on
  for (size_t i = 0; i < statuses.size(); ++i) CHECK_MESSAGE(statuses[i] == MIND_ARGUMENT_ERROR, "call ", i);
}

TEST_CASE("C: structures of earlier and later releases are understood") {
  CRuntime runtime;
  struct {
    mind_runtime_config config;
    int64_t later;
  } given = {};
  CHECK(fails(mind_runtime_create(&given.config, runtime.out()), MIND_ARGUMENT_ERROR, "struct_size is 0"));
  given.config.struct_size = sizeof given;
  succeeds(mind_runtime_create(&given.config, runtime.out()));
  given.later = 1;
  CHECK(fails(mind_runtime_create(&given.config, runtime.out()), MIND_ARGUMENT_ERROR, mind_version()));
  given.config.struct_size = sizeof given.config;
  given.config.max_threads = -1;
  CHECK(fails(mind_runtime_create(&given.config, runtime.out()), MIND_ARGUMENT_ERROR, "max_threads"));
  given.config.struct_size = offsetof(mind_runtime_config, max_threads);
  succeeds(mind_runtime_create(&given.config, runtime.out()));

  mind_runtime_stats stats = {offsetof(mind_runtime_stats, peak_bytes), 7, 7, 7, 7};
  succeeds(mind_runtime_get_stats(runtime, &stats));
  CHECK((stats.bytes_in_use == 0 && stats.peak_bytes == 7));
}

TEST_CASE_FIXTURE(CModel, "C: a program describes itself, and runs by names at any extent") {
  size_t count = 0;
  const mind_tensor_spec* spec = nullptr;
  succeeds(mind_program_get_input_count(program, &count));
  CHECK(count == 2);
  succeeds(mind_program_get_input(program, 0, &spec));
  CHECK((spec->name == std::string("x") && spec->dtype == MIND_F32 && spec->rank == 2 && spec->elements == -1));
  CHECK((spec->shape[0] == -1 && spec->axis_names[0] == std::string("batch")));
  CHECK((spec->shape[1] == 2 && *spec->axis_names[1] == '\0'));
  succeeds(mind_program_get_output_count(program, &count));
  succeeds(mind_program_get_output(program, 0, &spec));
  CHECK((count == 2 && spec->name == std::string("total") && spec->rank == 0 && spec->elements == 1));
  CHECK(fails(mind_program_get_output(program, 2, &spec), MIND_ARGUMENT_ERROR, "past the 2 outputs"));

  succeeds(mind_program_run(program, lookup_inputs({2, 0}), outputs.out()));
  CMap later;
  succeeds(mind_program_run(program, lookup_inputs({1}), later.out()));
  CHECK(elements_of(outputs, "rows") == std::vector<float>{50.5, 60.5, 10.5, 20.5});
  CHECK(elements_of(later, "total") == std::vector<float>{71});
}

TEST_CASE_FIXTURE(CModel, "C: each kind of error has its status, and the program goes on working") {
  const auto run = [&](const CMap& inputs) { return mind_program_run(program, inputs, outputs.out()); };
  CHECK(fails(run(lookup_inputs({3})), MIND_INDEX_ERROR, "out of range"));
  const CMap inputs = lookup_inputs({1});
  put<int32_t>(inputs, "ids", {1}, {1});
  CHECK(fails(run(inputs), MIND_DTYPE_ERROR, "'ids' must be i64"));
  put<int64_t>(inputs, "ids", {1, 1}, {2});
  CHECK(fails(run(inputs), MIND_SHAPE_ERROR, "batch is 1"));
  put<int64_t>(inputs, "idz", {1}, {1});
  CHECK(fails(run(inputs), MIND_ERROR, "no input 'idz'"));
  succeeds(run(lookup_inputs({1})));
  const mind_tensor* tensor = nullptr;
  CHECK(fails(mind_tensor_map_get(outputs, "sum", &tensor), MIND_ERROR, "the map has rows, total"));

  mind::support::write_file(path, "not a model");
  CHECK(fails(mind_program_load(nullptr, path.c_str(), nullptr, program.out()), MIND_FORMAT_ERROR, "lookup.ONNX"));
  CHECK(fails(mind_program_load(nullptr, "model.pt", nullptr, program.out()), MIND_FORMAT_ERROR, "end in .onnx"));
}

TEST_CASE_FIXTURE(CModel, "C: a runtime's settings hold for what it made, which may outlive it") {
  mind_runtime_config config = {};
  config.struct_size = sizeof config;
  config.device = "abacus";
  CRuntime runtime;
  CHECK(fails(mind_runtime_create(&config, runtime.out()), MIND_DEVICE_ERROR, "abacus"));
  config.device = nullptr;
  config.max_memory_mb = 1;
  succeeds(mind_runtime_create(&config, runtime.out()));
  succeeds(mind_program_load(runtime, path.c_str(), nullptr, program.out()));
  succeeds(mind_program_run(program, lookup_inputs({1}), outputs.out()));
  mind_runtime_stats stats = {sizeof stats, 0, 0, 0, 0};
  succeeds(mind_runtime_get_stats(runtime, &stats));
  CHECK(stats.kernels_launched > 0);

  *runtime.out() = nullptr;
  CHECK(elements_of(outputs, "total") == std::vector<float>{71});
  const CMap large = lookup_inputs(std::vector<int64_t>(1 << 18));
  CHECK(fails(mind_program_run(program, large, outputs.out()), MIND_LIMIT_ERROR, "max_memory_mb"));
}

TEST_CASE_FIXTURE(CModel, "C: weights and bounds are options of loading, and tensors go to files and back") {
  const std::string many = folder.path() / "weights.safetensors", one = folder.path() / "table.npy";
  CMap weights;
  succeeds(mind_tensor_map_create(weights.out()));
  put<float>(weights, "table", {1, 2, 3, 4, 5, 6}, {3, 2});
  succeeds(mind_tensor_map_save_safetensors(weights, many.c_str()));
  succeeds(mind_tensor_map_load_safetensors(nullptr, many.c_str(), weights.out()));
  size_t count = 0;
  const char* name = nullptr;
  const mind_tensor* table = nullptr;
  succeeds(mind_tensor_map_get_count(weights, &count));
  CHECK(fails(mind_tensor_map_get_name(weights, count, &name), MIND_ARGUMENT_ERROR, "past the 1 tensors"));
  succeeds(mind_tensor_map_get_name(weights, 0, &name));
  succeeds(mind_tensor_map_get(weights, name, &table));
  succeeds(mind_tensor_save_npy(table, one.c_str()));
  CTensor copy;
  succeeds(mind_tensor_load_npy(nullptr, one.c_str(), copy.out()));
  succeeds(mind_tensor_map_set(weights, "table", copy));

  mind_axis_bound bound = {"rows", 8};
  const mind_load_options options = {sizeof options, weights, &bound, 1, nullptr};
  CHECK(fails(mind_program_load(nullptr, path.c_str(), &options, program.out()), MIND_ERROR, "no dynamic axis 'rows'"));
  bound.name = "batch";
  succeeds(mind_program_load(nullptr, path.c_str(), &options, program.out()));
  succeeds(mind_program_run(program, lookup_inputs({2}), outputs.out()));
  CHECK(elements_of(outputs, "rows") == std::vector<float>{5.5, 6.5});
}

TEST_CASE("C: a function of a .mind file runs, once its capabilities are granted") {
  const mind::support::TemporaryDirectory folder;
  const std::string path = folder.path() / "model.mind", data = folder.path() / "data.npy";
  mind::save_npy(data, mind::tensor({1.0, 2.0}));
  mind::support::write_file(path, "fn scaled(x: Tensor<f32, 2>) { x * load(\"" + data + "\") }");
  const mind_load_options options = {sizeof options, nullptr, nullptr, 0, "scaled"};
  CProgram program;
  CHECK(fails(mind_program_load(nullptr, path.c_str(), &options, program.out()), MIND_CAPABILITY_ERROR, "fileread"));

  mind_runtime_config config = {};
  config.struct_size = sizeof config;
  config.allow = "native, fileread";
  CRuntime runtime;
  succeeds(mind_runtime_create(&config, runtime.out()));
  succeeds(mind_program_load(runtime, path.c_str(), &options, program.out()));
  CMap inputs, outputs;
  succeeds(mind_tensor_map_create(inputs.out()));
  put(inputs, "x", std::vector<float>{3, 4}, {2});
  succeeds(mind_program_run(program, inputs, outputs.out()));
  CHECK(elements_of(outputs, "output") == std::vector<float>{3, 8});
}

TEST_CASE_FIXTURE(CModel, "C: threads share a program, and each has its own last error") {
  CHECK(mind_runtime_get_stats(nullptr, nullptr) != MIND_OK);
  const std::string mine = mind_last_error();
  const CMap good = lookup_inputs({1, 2}), bad = lookup_inputs({1, 7});
  std::array<std::string, 2> errors;
  const auto work = [&](const mind_tensor_map* inputs, std::string* error) {
    CMap results;
    for (int i = 0; i < 50; ++i) mind_program_run(program, inputs, results.out());
    *error = mind_last_error();
  };
  {
    const std::jthread first([&] { work(good, &errors[0]); }), second([&] { work(bad, &errors[1]); });
  }
  CHECK(errors[0].empty());
  CHECK(errors[1].find("out of range") != std::string::npos);
  CHECK(mind_last_error() == mine);
}

}  // namespace
