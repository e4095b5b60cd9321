// The generated interface, as a C++ program that links two builds sees it.
#include "aot/build.h"
#include "device/modules.h"
#include "tensor/checks.h"

namespace checks {
namespace {

using namespace mind;

constexpr std::string_view consumer_project = R"(cmake_minimum_required(VERSION 3.16)
project(consumer LANGUAGES C CXX)
add_subdirectory(lookup)
add_subdirectory(half)
add_executable(consumer main.cpp)
target_compile_options(consumer PRIVATE -Wall -Wextra -Wpedantic -Werror)
target_link_libraries(consumer PRIVATE lookup::lookup half::half)
)";

constexpr std::string_view consumer_source = R"(#include <cfenv>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <thread>
#include <vector>

#include "half.h"
#include "lookup.h"

static int failures = 0;
#define EXPECT(test) ((test) ? 0 : (std::printf("failed: %s\n", #test), ++failures))

static std::vector<uint64_t> read(const char* path) {
  std::vector<uint64_t> words(LOOKUP_FILE_BYTES / 8 + 1);
  std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(words.data()), LOOKUP_FILE_BYTES);
  return words;
}

static lookup_weights weights;
static lookup_session sessions[2];

static void refuses_bad_files(std::vector<uint64_t> file) {
  EXPECT(lookup_open(&sessions[0], &weights) == LOOKUP_BAD_ARGUMENT);
  EXPECT(lookup_load(&weights, nullptr, LOOKUP_FILE_BYTES) == LOOKUP_BAD_ARGUMENT);
  EXPECT(lookup_load(&weights, reinterpret_cast<char*>(file.data()) + 4, LOOKUP_FILE_BYTES) == LOOKUP_BAD_ARGUMENT);
  EXPECT(lookup_load(&weights, half_file, HALF_FILE_BYTES) == LOOKUP_OTHER_BUILD);
  for (size_t bytes = 0; bytes <= LOOKUP_FILE_BYTES + 8; ++bytes) {
    const lookup_status expected = bytes == LOOKUP_FILE_BYTES ? LOOKUP_OK : LOOKUP_DAMAGED_WEIGHTS;
    EXPECT(lookup_load(&weights, file.data(), bytes) == expected);
  }
  for (size_t word = 0; word < LOOKUP_FILE_BYTES / 8; word += word == 5 ? 27 : 1) {  // but for the header's padding
    file[word] ^= uint64_t{1} << word % 64;
    EXPECT(lookup_load(&weights, file.data(), LOOKUP_FILE_BYTES) != LOOKUP_OK);
    file[word] ^= uint64_t{1} << word % 64;
  }
  EXPECT(lookup_open(&sessions[0], &weights) == LOOKUP_BAD_ARGUMENT);
}

static void refuses_bad_calls(lookup_session* session) {
  int32_t ids[LOOKUP_ELEMENTS_OF_INPUT_IDS] = {0, -1, 3};
  float rows[LOOKUP_ELEMENTS_OF_OUTPUT_ROWS];
  EXPECT(lookup_run(session, nullptr) == LOOKUP_BAD_ARGUMENT);
  EXPECT(lookup_apply(nullptr, 1, ids, rows) == LOOKUP_BAD_ARGUMENT);
  EXPECT(lookup_apply(session, 1, nullptr, rows) == LOOKUP_BAD_ARGUMENT);
  EXPECT(lookup_apply(session, 2, ids, reinterpret_cast<float*>(ids + 1)) == LOOKUP_BAD_ARGUMENT);
  const lookup_call misaligned = {{1}, {ids}, {reinterpret_cast<char*>(rows) + 2}};
  EXPECT(lookup_run(session, &misaligned) == LOOKUP_BAD_ARGUMENT);
  EXPECT(lookup_apply(session, 0, ids, rows) == LOOKUP_BAD_EXTENT);
  EXPECT(lookup_apply(session, LOOKUP_BOUND_OF_N + 1, ids, rows) == LOOKUP_BAD_EXTENT);
  EXPECT(lookup_apply(session, 3, ids, rows) == LOOKUP_INDEX_OUT_OF_RANGE);
  EXPECT(lookup_apply(session, 2, ids, rows) == LOOKUP_OK && rows[0] == 2 && rows[3] == 12);

  int64_t shape[LOOKUP_MOST_RANK], extent = 3;
  size_t bytes = 0;
  EXPECT(lookup_measure(&lookup_outputs[LOOKUP_OUTPUT_ROWS], &extent, shape, &bytes) == LOOKUP_OK);
  EXPECT(shape[0] == 3 && shape[1] == 2 && bytes == 24 && std::strcmp(lookup_inputs[0].dtype, "i32") == 0);
}

static bool keeps_giving(lookup_session* session, int32_t id, float first) {
  float row[2];
  for (int run = 0; run < 20000; ++run) {
    if (lookup_apply(session, 1, &id, row) != LOOKUP_OK || row[0] != first) return false;
  }
  return true;
}

static void in_careless_modes() {
  std::fesetround(FE_UPWARD);
#if defined(__x86_64__)
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#endif
}

static void on_new_threads(void* pool, void (*task)(void*, int), void* data, int count) {
  *static_cast<int*>(pool) += count;
  std::vector<std::thread> threads;
  for (int i = 0; i < count; ++i) threads.emplace_back([=] { in_careless_modes(), task(data, i); });
  for (std::thread& thread : threads) thread.join();
}

// Half of the subnormal 5 lies between 2 and 3, and rounds to the even one.
static bool halves_exactly(half_session* session) {
  const std::vector<uint32_t> x(HALF_ELEMENTS_OF_INPUT_X, 5);
  std::vector<uint32_t> y(x.size());
  const half_call call = {{}, {x.data()}, {y.data()}};
  return half_run(session, &call) == HALF_OK && y == std::vector<uint32_t>(x.size(), 2);
}

static void ignores_the_float_modes() {
  static half_weights embedded;
  static half_session session;
  static half_worker workers[2];
  int tasks = 0;
  in_careless_modes();
  EXPECT(half_load(&embedded, half_file, sizeof half_file) == HALF_OK && half_open(&session, &embedded) == HALF_OK);
  EXPECT(halves_exactly(&session) && std::fegetround() == FE_UPWARD);
  EXPECT(half_start_threads(&session, workers, 2) == HALF_OK && halves_exactly(&session));
  EXPECT(half_start_threads(&session, workers, 2) == HALF_BAD_ARGUMENT);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));  // the workers fall asleep
  EXPECT(halves_exactly(&session));
  half_close(&session);
  EXPECT(!halves_exactly(&session) && half_open(&session, &embedded) == HALF_OK);
  EXPECT(half_use_pool(&session, workers, 2, on_new_threads, &tasks) == HALF_OK && halves_exactly(&session));
  EXPECT(tasks == 3);
}

int main(int, char** argv) {
  const std::vector<uint64_t> file = read(argv[1]), retrained = read(argv[2]);
  refuses_bad_files(file);
  EXPECT(lookup_load(&weights, file.data(), LOOKUP_FILE_BYTES) == LOOKUP_OK);
  for (lookup_session& session : sessions) EXPECT(lookup_open(&session, &weights) == LOOKUP_OK);
  refuses_bad_calls(&sessions[0]);
  std::thread other([] { EXPECT(keeps_giving(&sessions[1], 1, 6)); });
  EXPECT(keeps_giving(&sessions[0], 2, 10));
  other.join();
  EXPECT(lookup_load(&weights, retrained.data(), LOOKUP_FILE_BYTES) == LOOKUP_OK);
  EXPECT(lookup_open(&sessions[0], &weights) == LOOKUP_OK && keeps_giving(&sessions[0], 2, -10));
  ignores_the_float_modes();
  return failures;
}
)";

TensorProgram lookup(float sign) {
  const Tensor table = tensor({{sign, 2.0F}, {3 * sign, 4.0F}, {5 * sign, 6.0F}});
  return {[=](const Tensor& ids) { return take(table, ids) * 2; }, {{"ids", i32, {"n"}}}, {.outputs = {"rows"}}};
}

TEST_CASE("two builds link into one C++ program, whose mistakes get statuses") {
  if (!has_programs({"cmake"})) return;
  const support::TemporaryDirectory project;
  const auto path = [&](const char* name) { return project.path() / name; };
  build_ahead_of_time(path("lookup"), lookup(1), {.name = "lookup", .bounds = {{"n", 4}}});
  build_ahead_of_time(path("retrained"), lookup(-1), {.name = "lookup", .bounds = {{"n", 4}}});
  build_ahead_of_time(path("half"), {[](const Tensor& x) { return x * 0.5; }, {{"x", f32, {1 << 21}}}},
                      {.name = "half", .embed_weights = true});
  support::write_file(path("CMakeLists.txt"), consumer_project);
  support::write_file(path("main.cpp"), consumer_source);
  run_tool({"cmake", "-S", project.path(), "-B", path("build")});
  run_tool({"cmake", "--build", path("build")});
  CHECK(!std::filesystem::exists(path("build/half/half_example")));
  run_tool({path("build/consumer"), path("lookup/lookup.weights"), path("retrained/lookup.weights")});
}

TEST_CASE("names from a model stay text") {
  if (!has_programs({"gcc", "clang"})) return;
  const std::vector<std::string> names{"\"; int x = \"",
                                       "*/ /*\n#error out\n",
                                       "a?\?/",
                                       "ends\\",
                                       "../../up",
                                       "int",
                                       "a.b",
                                       "a_b",
                                       "A-B",
                                       "a_b_2",
                                       "@PLAN@ model_run {}",
                                       "\x1b[2J\xe2\x80\xae\r",
                                       std::string(300, 'x'),
                                       std::string("nul\0l", 5),
                                       "errno",
                                       "session"};
  detail::ProgramDefinition definition{.function = [](const Tensors& inputs) { return inputs; }, .inputs = {}};
  Tensors inputs;
  for (const std::string& name : names) {
    definition.inputs.push_back({name, f32, {name}});
    definition.bounds[name] = 20;
    inputs.push_back(sample_f32({std::ssize(inputs) + 1}, 1));
  }
  definition.outputs = definition.inputs;
  const Build build{TensorProgram(definition)};
  build.compile(strictly("gcc"));
  build.compile(strictly("clang"));
  build.check(inputs, inputs);
  const std::string printed = build.try_to_run(inputs).output;
  for (const char* name : {"input \"; int x = \": f32[1]", "output @PLAN@ model_run {}: f32[11]", "input a?\?/:"}) {
    CHECK(printed.find(name) != std::string::npos);
  }
  for (const std::string& text : {printed, build.file("model.h"), build.file("model_plan.c")}) {
    CHECK(std::ranges::all_of(text, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }));
  }
  CHECK(std::ranges::distance(std::filesystem::directory_iterator(build.folder())) == 7);
}

}  // namespace
}  // namespace checks
