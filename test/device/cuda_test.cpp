// Without a GPU, these check only that the error says why.
#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>
#include <vector>

#include "device/cuda/driver.h"
#include "device/launch_graph.h"
#include "device/registry.h"
#include "mind/error.h"

namespace mind::device {
namespace {

Device* find_gpu() {
  try {
    return &find("cuda");
  } catch (const DeviceError& error) {
    CHECK(doctest::String(error.what()) == doctest::Contains("CUDA driver"));
    return nullptr;
  }
}

/// Each thread of a 4 x 2 workgroup stores its index in the grid plus `offset`.
const Source count_up = {.name = "count_up",
                         .text = R"(.version 7.0
.target sm_75
.address_size 64
.visible .entry count_up(.param .u32 offset, .param .u64 output) {
  .reg .u32 %r<5>;
  .reg .u64 %a;
  ld.param.u32 %r0, [offset];
  ld.param.u64 %a, [output];
  mov.u32 %r1, %ctaid.x;
  mov.u32 %r2, %tid.y;
  mov.u32 %r3, %tid.x;
  mad.lo.u32 %r4, %r1, 2, %r2;
  mad.lo.u32 %r4, %r4, 4, %r3;
  mad.wide.u32 %a, %r4, 4, %a;
  add.u32 %r4, %r4, %r0;
  st.global.u32 [%a], %r4;
  ret;
}
)",
                         .workgroup = {4, 2}};

bool counts_up(Device& gpu) {
  const Backend& backend = gpu.backend("ptx", "");
  const auto kernel = backend.load(count_up, backend.compile(count_up));
  std::vector<uint32_t> values(32, 7), expected = values;
  for (uint32_t index = 0; index < 24; ++index) expected[index] = 100 + index;
  const size_t bytes = values.size() * sizeof values[0];
  const uint64_t slots[] = {100, gpu.allocate(bytes)};
  gpu.upload(slots[1], values.data(), bytes);
  const double seconds = gpu.time([&] { kernel->launch({slots, 3}); });
  gpu.download(values.data(), slots[1], bytes);
  gpu.release(slots[1], bytes);
  return values == expected && seconds >= 0;
}

TEST_CASE("cuda: names and target") {
  Device* gpu = find_gpu();
  if (gpu == nullptr) return;
  CHECK((gpu == &find("GPU") && gpu == &find("cuda:0")));
  CHECK(gpu->name() == "cuda:0");
  const uop::Target& target = gpu->backend("PTX", "").target();
  CHECK(target.architecture.starts_with("sm_"));
  CHECK(target.has_workgroups());
  CHECK_THROWS_WITH_AS(gpu->backend("nvcc", ""), doctest::Contains("ptx and nvrtc"), DeviceError);
}

TEST_CASE("cuda: a kernel runs from any thread, and after errors") {
  Device* gpu = find_gpu();
  if (gpu == nullptr) return;
  CHECK(counts_up(*gpu));
  Source broken = count_up;
  broken.text.replace(broken.text.find("ret;"), 3, "no_such_instruction");
  CHECK_THROWS_WITH_AS(gpu->backend("ptx", "").compile(broken), doctest::Contains("no_such_instruction"), CompileError);
  CHECK_THROWS_AS(gpu->allocate(size_t{1} << 50), LimitError);
  std::jthread([&] { CHECK(counts_up(*gpu)); });
}

TEST_CASE("cuda: a graph takes new arguments and grids while its earlier launches are still to run") {
  Device* gpu = find_gpu();
  if (gpu == nullptr) return;
  const Backend& backend = gpu->backend("ptx", "");
  const auto kernel = backend.load(count_up, backend.compile(count_up));
  constexpr uint32_t rows = 200, width = 32;
  std::vector<uint32_t> values(rows * width, 7), expected = values;
  const size_t bytes = values.size() * sizeof values[0];
  const Address memory = gpu->allocate(bytes);
  gpu->upload(memory, values.data(), bytes);

  // The second node writes over the start of what the first wrote.
  std::array<uint64_t, 2> first{0, memory}, second = first;
  const auto graph =
      gpu->record(std::vector<LaunchNode>{{kernel.get(), {first, 1}, {}}, {kernel.get(), {second, 1}, {0}}});
  REQUIRE(graph);
  for (uint32_t row = 0; row < rows; ++row) {
    const uint32_t shards = 1 + row % 4;
    first = {row, memory + row * width * sizeof values[0]};
    second = {1000 + row, first[1]};
    graph->update(0, {first, shards});
    graph->update(1, {second, 1});
    graph->launch(nullptr);
    for (uint32_t i = 0; i < 8 * shards; ++i) expected[row * width + i] = (i < 8 ? 1000 : 0) + row + i;
  }
  gpu->download(values.data(), memory, bytes);
  gpu->release(memory, bytes);
  CHECK(values == expected);
}

TEST_CASE("cuda: the host's own context stays current") {
  Device* gpu = find_gpu();
  if (gpu == nullptr) return;
  const cuda::Driver& api = cuda::driver();
  gpu::ContextHandle own = 0, current = 0;
  cuda::Driver::Call<gpu::ContextHandle*, unsigned, int>(&api, "cuCtxCreate_v2")(&own, 0, 0);
  CHECK(counts_up(*gpu));
  api.get_context(&current);
  CHECK(current == own);
  cuda::Driver::Call<gpu::ContextHandle>(&api, "cuCtxDestroy_v2")(own);
}

TEST_CASE("cuda: a forked child gets an error, and the parent goes on") {
  Device* gpu = find_gpu();
  if (gpu == nullptr) return;
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    try {
      gpu->allocate(64);
    } catch (const DeviceError&) {
      _exit(0);
    }
    _exit(1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
  CHECK(counts_up(*gpu));
}

}  // namespace
}  // namespace mind::device
