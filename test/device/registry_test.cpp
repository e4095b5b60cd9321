// The list of devices, users' own devices, and copies between them.
#include <atomic>
#include <cstring>
#include <mutex>

#include "support/file.h"
#include "support/library.h"
#include "support/process.h"
#include "tensor/checks.h"

using namespace mind;
using namespace checks;

namespace {

/// A coprocessor with memory of its own, which runs C on three cores when something waits for it.
class Coprocessor : public CustomDevice {
 public:
  static constexpr size_t capacity = 8 << 20;
  Properties given{.description = "A coprocessor", .compiler = "cc -O1", .memory_bytes = capacity, .processors = 3};
  std::atomic<int> launches = 0;

  Properties properties() const override { return given; }

  Address allocate(size_t bytes) override {
    const std::lock_guard lock(mutex_);
    if (bytes > capacity - used_) return 0;
    return reinterpret_cast<Address>(memory_->bytes + std::exchange(used_, used_ + (bytes + 63) / 64 * 64));
  }
  void free(Address /*block*/) noexcept override {}

  void upload(Address to, const void* from, size_t bytes) override {
    synchronize();
    std::memcpy(own(to, bytes), from, bytes);
  }
  void download(void* to, Address from, size_t bytes) override {
    synchronize();
    std::memcpy(to, own(from, bytes), bytes);
  }
  void synchronize() override {
    const std::lock_guard lock(mutex_);
    for (const auto& work : std::exchange(queue_, {})) work();
  }

  std::string compile(const Source& source) override {
    const support::TemporaryDirectory folder;
    const auto text = folder.path() / "kernel.c", library = folder.path() / "kernel.so";
    support::write_file(text, source.text);
    const auto outcome = support::run_program(
        {support::find_program("cc").value(), "-O1", "-shared", "-fPIC", text, "-lm", "-o", library});
    if (outcome.status != 0) throw CompileError(outcome.output);
    return support::read_file(library).value();
  }

  Launcher load(const Source& source, const std::string& binary) override {
    const support::Library library = support::Library::load(binary);
    return [this, library, source](const Launch& launch) {
      auto* entry = library.function<void(const void*, int, int, void*)>(source.name);
      const int cores = static_cast<int>(std::min<int64_t>(launch.shards, 3));
      const std::lock_guard lock(mutex_);
      ++launches;
      queue_.emplace_back([=, lines = source.scratch_bytes / 64,
                           arguments = std::vector(launch.arguments.begin(), launch.arguments.end())] {
        for (int core = 0; core < cores; ++core)
          entry(arguments.data(), core, cores, std::vector<Aligned<64>>(lines).data());
      });
    };
  }

 private:
  template <size_t size>
  struct alignas(64) Aligned {
    std::byte bytes[size];
  };

  std::byte* own(Address address, size_t bytes) {
    const Address offset = address - reinterpret_cast<Address>(memory_->bytes);
    if (offset > capacity || bytes > capacity - offset) throw DeviceError("that is not the coprocessor's memory");
    return memory_->bytes + offset;
  }

  const std::unique_ptr<Aligned<capacity>> memory_ = std::make_unique<Aligned<capacity>>();
  std::mutex mutex_;
  size_t used_ = 0;
  std::vector<std::function<void()>> queue_;
};

/// Registers `co:0` and `co:1`, and gives the first.
Coprocessor& coprocessors() {
  static const auto first = [] {
    auto made = std::make_shared<Coprocessor>();
    register_device("co:0", made);
    register_device("Co:1", std::make_shared<Coprocessor>());
    return made;
  }();
  return *first;
}

template <class Kind = Coprocessor>
Device register_changed(const std::string& name, const std::function<void(CustomDevice::Properties&)>& change) {
  const auto custom = std::make_shared<Kind>();
  change(custom->given);
  return register_device(name, custom);
}

}  // namespace

TEST_CASE("registry: each device is listed with its properties, or with the reason for its absence") {
  coprocessors();
  const std::vector<DeviceInfo> devices = list_devices();
  for (const char* family : {"cpu", "cuda", "hip", "webgpu"}) {
    CHECK(std::ranges::any_of(devices, [&](const DeviceInfo& info) { return info.name.starts_with(family); }));
  }
  for (const DeviceInfo& info : devices) {
    CAPTURE(info.name);
    if (!info.available()) {
      CHECK_FAILS(Device(info.name), DeviceError, info.problem.c_str());
      continue;
    }
    CHECK(Device(info.name).name() == info.name);
    CHECK((!info.description.empty() && !info.backends.empty()));
    const bool tells = !info.name.starts_with("webgpu");
    for (const bool known : {info.memory_bytes > 0, info.processors > 0, info.subgroup_size > 0}) CHECK(known == tells);
  }
  CHECK((devices[0].name == "cpu" && devices[0].backends.back().name == "interp"));
  const DeviceInfo& own = *std::ranges::find(devices, "co:1", &DeviceInfo::name);
  CHECK((own.description == "A coprocessor" && own.processors == 3 && own.backends.at(0).name == "c"));

  const auto best = std::find_if(devices.begin() + 1, devices.end(),
                                 [](const DeviceInfo& info) { return info.available() && !info.is_emulated; });
  if (best->name.starts_with("co:") || best->description == "A coprocessor") {
    CHECK_FAILS(Device("gpu"), DeviceError, "there is no GPU [cuda: ");
  } else {
    CHECK(Device("gpu").name() == best->name);
  }
  CHECK_FAILS(Device("co:2"), DeviceError, "co:0, co:1");
}

TEST_CASE("registry: a user's device trains to the interpreter's bits") {
  const auto train = [](const RuntimeConfig& config) {
    const Runtime runtime(config);
    const Tensor x = sample_f32({200, 90}, 1), w = param(randn({90, 40}));
    const auto step = jit([&](const Tensor& batch) { w.assign(w - grad(mean(square(matmul(batch, w))), w)); });
    for (int i = 0; i < 2; ++i) step(x);
    return values(w);
  };
  const int before = coprocessors().launches;
  CHECK(train({.device = "co"}) == train(interpreter()));
  CHECK(coprocessors().launches > before);
}

TEST_CASE("registry: a user's device has limits, a profile, and only the kernels that MIND renders") {
  coprocessors();
  const Runtime runtime({.profile = true, .device = "co:1"});
  CHECK_FAILS(zeros({Coprocessor::capacity}).realize(), LimitError, "co:1");
  const Tensor x = tensor({1.0F, 2.0F}) + 1;
  CHECK(values(x) == exactly({2, 3}));
  CHECK(runtime.profile().at(0).seconds > 0);
  const auto memory = data_ptr(x);
  CHECK(values(from_blob(memory.get(), x.shape(), f32, {.device = "co:1"}).clone()) == exactly({2, 3}));
  CHECK_FAILS(Kernel::c("f", "void f(float* y) {}")({KernelOutput(x)}), DeviceError, "are on co:1");
  CHECK_FAILS(to_dlpack(x), DeviceError, "cannot lend memory of co:1");
}

TEST_CASE("registry: a user's device gets source in its language, and its compiler's errors are reported") {
  struct Refusing : Coprocessor {
    std::string compile(const Source& source) override { throw CompileError(source.text); }
  };
  using Language = CustomDevice::Language;
  for (const auto& [language, mark] :
       {std::pair(Language::ptx, ".target sm_80"), {Language::cuda, "__fadd_rn"}, {Language::hip, "hip_runtime.h"}}) {
    const Device device = register_changed<Refusing>("refusing:" + std::to_string(static_cast<int>(language)),
                                                     [chosen = language](auto& given) {
                                                       given.language = chosen;
                                                       given.architecture = "sm_80";
                                                     });
    const Tensor x = tensor({1.0F, 2.0F}).to(device);
    for (const char* part : {mark, "its source is kept at"}) CHECK_FAILS((x + 1).realize(), CompileError, part);
  }
}

TEST_CASE("registry: bad names, properties and addresses are refused") {
  coprocessors();
  const auto as_it_is = [](auto&) {};
  for (const char* name : {"cpu", "CUDA:7", "gpu", "co"})
    CHECK_FAILS(register_changed(name, as_it_is), DeviceError, "is taken");
  for (const char* name : {"", "a b", ":1"}) CHECK_FAILS(register_changed(name, as_it_is), DeviceError, "only letters");
  CHECK_FAILS(register_changed("bad:x", as_it_is), DeviceError, "device number");
  CHECK_FAILS(register_device("bad", nullptr), DeviceError, "null");
  CHECK_FAILS(register_changed("bad", [](auto& given) { given.compiler = ""; }), DeviceError, "`compiler`");
  CHECK_FAILS(register_changed("bad", [](auto& given) { given.memory_bytes = 0; }), DeviceError, "`memory_bytes`");
  CHECK_FAILS(register_changed("bad", [](auto& given) { given.vector_bytes = 24; }), DeviceError, "`vector_bytes`");
  CHECK_FAILS(register_changed("bad", [](auto& given) { given.language = CustomDevice::Language::ptx; }), DeviceError,
              "`architecture`");
  CHECK_FAILS(Device("bad"), DeviceError, "unknown");

  struct Misaligned : Coprocessor {
    Address allocate(size_t bytes) override { return Coprocessor::allocate(bytes) + 4; }
  };
  CHECK_FAILS(tensor({1, 2}).to(register_changed<Misaligned>("misaligned", as_it_is)), DeviceError, "not aligned");
}

TEST_CASE("to: copies between any two devices") {
  coprocessors();
  const std::vector<Device> devices{ones({}).device(), "cpu", "co:0", "co:1"};
  for (const Device& from : devices) {
    for (const Device& to : devices) {
      const Tensor copy = tensor({1.5F, -2.0F}).to(from).to(to);
      CHECK((copy.device() == to && values(copy) == exactly({1.5, -2})));
      CHECK(tensor(std::vector<float>{}, {0}).to(from).to(to).numel() == 0);
    }
  }
}

TEST_CASE("to: gradients flow back through copies") {
  coprocessors();
  const Tensor x = param(tensor({1.0F, 2.0F})), w = param(tensor({3.0F, 5.0F}).to("co"));
  const Device home = x.device();
  // The copy is used twice, once by way of a further copy, and x is also used at home.
  const Tensor square = x * x, away = square.to("co");
  const Tensor loss = sum(((away * w).to("co:1").to("co") + away).to(home) + x);
  const std::vector<Tensor> gradients = grad(loss, {x, w, square, away});
  CHECK((gradients[0].device() == home && values(gradients[0]) == exactly({9, 25})));
  CHECK((gradients[1].device() == w.device() && values(gradients[1]) == exactly({1, 4})));
  CHECK(values(gradients[2]) == exactly({4, 6}));
  CHECK(values(gradients[3]) == exactly({4, 6}));

  const std::vector<Tensor> second = grad(sum(gradients[0]), {x, w});
  CHECK(values(second[0]) == exactly({8, 12}));
  CHECK(values(second[1]) == exactly({2, 4}));

  CHECK(!requires_grad(x.detach().to("co")));
  CHECK_FAILS(jit([&] { return grad(sum(away * w), x); })(), TraceError, "outside the traced function");
  x.assign(x + 1);
  CHECK_FAILS(grad(loss, x), Error, "has since been assigned");
  const NoGrad no_history;
  CHECK(!requires_grad(x.to("co")));
}
