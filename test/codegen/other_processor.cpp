#include "codegen/other_processor.h"

#include <cstring>
#include <mutex>

#include "device/modules.h"
#include "device/registry.h"
#include "support/file.h"
#include "support/format.h"

namespace mind::property {
namespace {

using device::Address;
using support::text;

/// Has the host's memory, unless that is overridden.
class StandIn : public device::Device {
 public:
  explicit StandIn(std::unique_ptr<device::Backend> backend) : backend_(std::move(backend)) {}

  const std::string& name() const override { return host_.name(); }
  const device::Properties& properties() const override { return properties_; }
  bool is_host() const override { return false; }
  Address allocate(size_t bytes) override { return host_.allocate(bytes); }
  void release(Address address, size_t bytes) noexcept override { host_.release(address, bytes); }
  void trim() override {}
  void upload(Address to, const void* from, size_t bytes) override { host_.upload(to, from, bytes); }
  void download(void* to, Address from, size_t bytes) override { host_.download(to, from, bytes); }
  void copy(Address to, Address from, size_t bytes) override {
    std::string passing(bytes, 0);
    download(passing.data(), from, bytes);
    upload(to, passing.data(), bytes);
  }
  void synchronize() override {}
  double time(const std::function<void()>& work) override { return host_.time(work); }
  const device::Backend& backend(const std::string&, const std::string&) override { return *backend_; }
  const device::Backend& source_backend(const std::string&) override { throw DeviceError("it takes no user's kernel"); }

 private:
  device::Device& host_ = device::find("cpu");
  const device::Properties properties_{.description = "", .backends = {"only"}};
  const std::unique_ptr<device::Backend> backend_;
};

/// Where the emulated program maps the file that is its memory.
constexpr Address guest_base = Address{1} << 36;

/// Maps the file, and runs the launches that follow the memory in it. Each is the kernel's number, the number of
/// cores, the number of slots, and the slots.
constexpr std::string_view guest_program = R"(
static long call(long number, long a, long b, long c, long d, long e) {
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c,
                x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = 0;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
  return x0;
}
enum { open_at = 56, seek = 62, leave = 93, map = 222, read_write = 2, from_end = 2, shared_and_fixed = 0x11 };
static _Alignas(64) char scratch[16 << 20];

void _start(void) {
  const long file = call(open_at, 0, (long)MEMORY_FILE, read_write, 0, 0), size = call(seek, file, 0, from_end, 0, 0);
  if (call(map, BASE, size, 3, shared_and_fixed, file) != BASE) call(leave, 1, 0, 0, 0, 0);
  for (const long* launch = (const long*)(BASE + LAUNCHES); (long)launch < BASE + size; launch += 3 + launch[2]) {
    for (int core = 0; core < launch[1]; ++core) kernels[launch[0]](launch + 3, core, launch[1], scratch);
  }
  call(leave, 0, 0, 0, 0, 0);
}
)";

struct Guest {
  std::string memory;
  std::vector<uint64_t> launches;
  std::mutex loading;
  std::vector<device::Source> kernels;

  void run(const std::string& extension) {
    if (launches.empty()) return;
    const support::TemporaryDirectory folder;
    const std::string image = folder.path() / "memory", start = folder.path() / "start.c",
                      program = folder.path() / "program";
    const auto name = [](const device::Source& kernel) { return kernel.name; };
    support::write_file(start, text("typedef void Entry(const void*, int, int, void*);\nEntry {0};\n"
                                    "static Entry* const kernels[] = {{{0}}};\n{1}",
                                    support::join(kernels, ", ", name), guest_program));
    // Contraction is left on, as the kernels must turn it off themselves.
    std::vector<std::string> build{"clang-19",
                                   "--target=aarch64-linux-gnu",
                                   "-O2",
                                   "-fno-unroll-loops",
                                   "-fno-math-errno",
                                   "-fno-strict-aliasing",
                                   "-ffreestanding",
                                   "-nostdlib",
                                   "-static",
                                   "-fuse-ld=lld",
                                   text("-DMEMORY_FILE=\"{}\"", image),
                                   text("-DBASE={}", guest_base),
                                   text("-DLAUNCHES={}", memory.size()),
                                   start,
                                   "-o",
                                   program};
    for (const device::Source& kernel : kernels) {
      const std::string source = folder.path() / (kernel.name + "." + extension);
      support::write_file(source, kernel.text);
      build.push_back(extension == "c" ? source : source + ".o");
      if (extension == "ll")
        checks::run_tool({"llc-19", "-mtriple=aarch64-linux-gnu", "-filetype=obj", source, "-o", build.back()});
    }
    checks::run_tool(build);
    support::write_file(image,
                        memory + std::string(reinterpret_cast<const char*>(launches.data()), 8 * launches.size()));
    checks::run_tool({"qemu-aarch64", program});
    memory = support::read_file(image).value().substr(0, memory.size());
    launches.clear();
  }
};

class GuestKernel final : public device::Kernel {
 public:
  GuestKernel(Guest& guest, size_t number) : guest_(guest), number_(number) {}

  void launch(const device::Launch& launch) const override {
    guest_.launches.insert(guest_.launches.end(), {number_, std::min<uint64_t>(launch.shards, 3), launch.slots.size()});
    guest_.launches.insert(guest_.launches.end(), launch.slots.begin(), launch.slots.end());
  }

 private:
  Guest& guest_;
  size_t number_;
};

class GuestBackend final : public device::Backend {
 public:
  GuestBackend(Guest& guest, uop::Target::Language language)
      : guest_(guest),
        target_{.language = language,
                .architecture = "aarch64 neon fma",
                .processors = 4,
                .vector_bytes = 16,
                .vector_registers = 32} {}

  const uop::Target& target() const override { return target_; }
  std::string extension() const override { return target_.language == uop::Target::Language::c ? "c" : "ll"; }
  std::string identity() const override { return "emulated aarch64"; }
  std::string compile(const device::Source& source) const override { return source.name; }

  std::shared_ptr<const device::Kernel> load(const device::Source& source, const std::string&) const override {
    const std::lock_guard lock(guest_.loading);
    guest_.kernels.push_back(source);
    return std::make_shared<GuestKernel>(guest_, guest_.kernels.size() - 1);
  }

 private:
  Guest& guest_;
  const uop::Target target_;
};

class Emulated final : public StandIn {
 public:
  Emulated(std::unique_ptr<Guest> guest, uop::Target::Language language)
      : StandIn(std::make_unique<GuestBackend>(*guest, language)), guest_(std::move(guest)) {}

  /// Never uses an address twice, so an upload to new memory need not wait.
  Address allocate(size_t bytes) override {
    const Address address = guest_base + guest_->memory.size();
    guest_->memory.append((bytes / 64 + 1) * 64, 0x55);
    return address;
  }
  void release(Address, size_t) noexcept override {}
  void upload(Address to, const void* from, size_t bytes) override {
    std::memcpy(&guest_->memory[to - guest_base], from, bytes);
  }
  void download(void* to, Address from, size_t bytes) override {
    synchronize();
    std::memcpy(to, &guest_->memory[from - guest_base], bytes);
  }
  void synchronize() override { guest_->run(backend("", "").extension()); }

 private:
  const std::unique_ptr<Guest> guest_;
};

/// As all devices do, these live until the process ends.
device::Device& keep(std::unique_ptr<device::Device> device) {
  static auto& devices = *new std::vector<std::unique_ptr<device::Device>>;
  return *devices.emplace_back(std::move(device));
}

}  // namespace

device::Device& host_with(std::unique_ptr<device::Backend> backend) {
  return keep(std::make_unique<StandIn>(std::move(backend)));
}

device::Device& emulated_aarch64(uop::Target::Language language) {
  return keep(std::make_unique<Emulated>(std::make_unique<Guest>(), language));
}

}  // namespace mind::property
