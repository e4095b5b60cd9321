// The HIP device, on the double of its runtime in test/doubles. test/gpu.cmake runs these with ROCM_PATH leading there.
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "device/hip/rocm.h"
#include "doubles/hip_counts.h"
#include "support/file.h"
#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

HipCounts& hip_counts() { return *device::hip::driver().library.function<HipCounts*()>("hip_counts")(); }

uint64_t rise_of(uint64_t HipCounts::* count, const std::function<void()>& work) {
  const uint64_t before = hip_counts().*count;
  work();
  return hip_counts().*count - before;
}

/// A kernel for each weight.
Tensor through(const std::vector<Tensor>& weights, Tensor x) {
  for (const Tensor& weight : weights) x = matmul(x, weight);
  return x;
}

std::vector<Tensor> square_weights(int count) {
  std::vector<Tensor> weights;
  for (int i = 0; i < count; ++i) weights.push_back(sample_f32({16, 16}, i));
  return weights;
}

}  // namespace

TEST_SUITE("hip double" * doctest::skip()) {
  TEST_CASE("hip: both GPUs are listed") {
    std::vector<DeviceInfo> gpus = list_devices();
    std::erase_if(gpus, [](const DeviceInfo& info) { return !info.name.starts_with("hip"); });
    REQUIRE(gpus.size() == 2);
    CHECK(gpus[0].description == "Double of an Instinct (gfx90a:sramecc+:xnack-)");
    CHECK((gpus[0].name == "hip:0" && gpus[0].memory_bytes == size_t{4} << 30));
    CHECK((gpus[0].processors == 2 && gpus[0].subgroup_size == 64));
    CHECK((gpus[1].name == "hip:1" && gpus[1].processors == 1 && gpus[1].subgroup_size == 32));
    CHECK((gpus[1].backends.at(0).name == "hiprtc" && gpus[1].backends[0].available()));
    CHECK(Device("gpu") == Device(list_devices()[1].available() ? "cuda" : "hip"));
    CHECK_FAILS(Device("hip:2"), DeviceError, "finds 2 GPU(s)");
  }

  TEST_CASE("hip: wavefronts of 64 and of 32 give the interpreter's bits") {
    const auto compute = [](const RuntimeConfig& config) {
      const Runtime runtime(config);
      const Tensor x = sample_f32({11, 300}, 1), w = sample_f32({300, 70}, 2), row = sample({2, 3000}, 3);
      return std::vector{values(softmax(x * 3)), values(matmul(x, w) * 0.3 + 0.1),     values(sum(row, 1)),
                         values(argmax(x, 1)),   values(sqrt(abs(x) * 1e-38) * x + x), values(x.cast(f16) / 3)};
    };
    const auto expected = compute(interpreter());
    for (const char* gpu : {"hip:0", "hip:1"}) CHECK(compute({.device = gpu}) == expected);
  }

  TEST_CASE("hip: copies and gradients pass between GPUs, from any thread, and the host's own device stays current") {
    const device::hip::Driver& api = device::hip::driver();
    const auto check_from = [&](int own) {
      api.set_device(own);
      const Tensor x = param(tensor({1.0F, 2.0F}).to("hip:0")), y = (x * x).to("hip:1");
      CHECK(values(grad(sum(y * y), x)) == exactly({4, 32}));
      int current = -1;
      api.get_device(&current);
      CHECK(current == own);
    };
    std::jthread(check_from, 1).join();
    check_from(0);
  }

  TEST_CASE("hip: memory that runs out is an error, and released memory serves other sizes") {
    const Runtime runtime({.device = "hip:1"});
    const auto megabytes = [](int count) { return tensor(std::vector<float>(count << 18, 1), {count << 18}); };
    (void)megabytes(12);
    const Tensor most = megabytes(56);
    CHECK_FAILS(megabytes(12), LimitError, "hip:1");
    CHECK(values(most.slice(0, 5, 7)) == exactly({1, 1}));
  }

  TEST_CASE("hip: launches are timed, sources are dumped, and one that fails to compile is kept") {
    const support::TemporaryDirectory folder;
    const Runtime runtime({.profile = true, .device = "hip", .dump_dir = folder.path()});
    CHECK(values(tensor({1.0F, 2.0F}) + 1) == exactly({2, 3}));
    const KernelProfile kernel = runtime.profile().at(0);
    CHECK(kernel.seconds > 0);
    CHECK(std::filesystem::exists(folder.path() / (kernel.name + ".hip")));

    const KernelOutput y({1}, f32);
    const Kernel broken = Kernel::hip("broken", "__global__ void broken(float* y) { *y = undeclared; }");
    for (const char* part : {"'undeclared'", "its source is kept at"}) {
      CHECK_FAILS(broken({y}, {{1}, {1}})[0].realize(), CompileError, part);
    }
    const Kernel empty = Kernel::hip("empty", "__global__ void empty(float*) {}");
    CHECK_FAILS(empty({y}, {{1 << 22}, {1024}})[0].realize(), LimitError, "too large");
  }

  TEST_CASE("hip: a replay is one graph, in which only the nodes with new arguments are updated") {
    const std::vector<Tensor> weights = square_weights(6);
    const auto deep = jit([&](const Tensor& x) { return through(weights, x); });
    const Tensor a = sample_f32({16, 16}, 7), b = sample_f32({16, 16}, 8);
    CHECK(rise_of(&HipCounts::launches, [&] { deep(a); }) == 6);
    CHECK(rise_of(&HipCounts::graphs, [&] { deep(a); }) == 1);
    CHECK((hip_counts().nodes == 6 && hip_counts().depth == 6));
    CHECK(rise_of(&HipCounts::launches, [&] { deep(a); }) == 0);
    CHECK(rise_of(&HipCounts::graph_launches, [&] { deep(a); }) == 1);
    CHECK(launches_of([&] { deep(a); }) == 6);
    CHECK(rise_of(&HipCounts::updates, [&] { deep(a); }) == 0);
    CHECK(rise_of(&HipCounts::updates, [&] { deep(b); }) == 1);
    const Tensor held = deep(b);
    CHECK(rise_of(&HipCounts::updates, [&] { deep(b); }) == 1);
    CHECK(rise_of(&HipCounts::allocations, [&] { deep(a); }) == 0);
    CHECK(values(held) == values(through(weights, b)));
  }

  TEST_CASE("hip: a graph is soon recorded anew if the last one lasted, and seldom if it did not") {
    const std::vector<Tensor> weights = square_weights(3);
    const auto both =
        jit([&](const Tensor& x,
                const Tensor& y) { return std::pair(relu(x.slice(0, 1, x.size(0))), through(weights, y)); },
            {.dynamic = {{.max = 100'000}}});
    const auto graphs_in_ten_phases_of = [&](int calls) {
      return rise_of(&HipCounts::graphs, [&] {
        for (int call = 0; call < 10 * calls; ++call) both(ones({1 + call / calls % 2}), weights[0]);
      });
    };
    CHECK(graphs_in_ten_phases_of(70) == 10);
    CHECK(graphs_in_ten_phases_of(8) == 3);
  }

  TEST_CASE("hip: independent kernels have no edge between them") {
    const std::vector<Tensor> w = square_weights(4);
    const auto both =
        jit([&](const Tensor& x, const Tensor& y) { return std::pair(matmul(x, w[0]), matmul(y, w[1])); });
    for (int i = 0; i < 2; ++i) both(w[2], w[3]);
    CHECK((hip_counts().nodes == 2 && hip_counts().depth == 1));
  }

  TEST_CASE("hip: kernels are launched singly for a profile, under a timeout, and where graphs are refused") {
    const auto check_under = [](const RuntimeConfig& config) {
      const Runtime runtime(config);
      const std::vector<Tensor> weights = square_weights(3);
      const auto deep = jit([&](const Tensor& x) { return through(weights, x); });
      for (int i = 0; i < 4; ++i) CHECK(rise_of(&HipCounts::launches, [&] { deep(weights[0]); }) == 3);
      CHECK(values(deep(weights[1])) == values(through(weights, weights[1])));
    };
    check_under({.profile = true});
    check_under({.timeout_ms = 1'000'000});
    hip_counts().refuses_graphs = true;
    check_under({});
    hip_counts().refuses_graphs = false;
  }

  TEST_CASE("hip: an upload waits for no kernel, and a read only for those that made its value") {
    const std::vector<Tensor> weights = square_weights(3);
    const auto deep = jit([&](const Tensor& x) { return through(weights, x); });
    const Values expected = values(deep(weights[0]));
    deep(weights[0]);
    const Tensor on_host = sample_f32({1 << 18}, 1).to("cpu");
    synchronize();
    const Tensor third = deep(weights[0]), fourth = deep(weights[1]);
    Tensor moved;
    CHECK(rise_of(&HipCounts::kernels_run, [&] { (void)tensor({1.0F}); }) == 0);
    const auto move = [&] {
      CHECK(rise_of(&HipCounts::uploads_beside_kernels, [&] { moved = on_host.to("hip"); }) == 1);
    };
    CHECK(rise_of(&HipCounts::kernels_run, move) == 0);
    CHECK(rise_of(&HipCounts::kernels_run, [&] { CHECK(values(third) == expected); }) == 3);
    CHECK(values(moved) == values(on_host));
  }

  TEST_CASE("hip: DLPack lends memory as ROCm's") {
    const Tensor back = from_dlpack(to_dlpack(tensor({1.0F, 2.0F}).to("hip:1")));
    CHECK(back.device() == Device("hip:1"));
    CHECK(values(back + 1) == exactly({2, 3}));
  }

  TEST_CASE("hip: a forked child gets an error, and the parent goes on") {
    const Tensor x = tensor({1.0F, 2.0F}).to("hip");
    const pid_t child = fork();
    if (child == 0) {
      try {
        (void)values(x);
      } catch (const DeviceError& error) {
        _exit(std::string_view(error.what()).starts_with("HIP cannot be used after fork") ? 0 : 1);
      }
      _exit(1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    CHECK(status == 0);
    CHECK(values(x) == exactly({1, 2}));
  }
}
