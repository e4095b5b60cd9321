#include "device/custom_device.h"

#include <algorithm>

#include "device/allocator.h"
#include "device/gpu/module_backend.h"
#include "mind/error.h"
#include "support/format.h"

namespace mind {

void CustomDevice::copy(Address to, Address from, size_t bytes) {
  std::vector<std::byte> staged(bytes);
  download(staged.data(), from, bytes);
  upload(to, staged.data(), bytes);
}

namespace device {
namespace {

using support::fail;
using Language = uop::Target::Language;

struct Rendering {
  Language language;
  const char* extension;
};
/// By CustomDevice::Language.
constexpr std::array<Rendering, 4> renderings{
    {{Language::c, "c"}, {Language::ptx, "ptx"}, {Language::cuda, "cu"}, {Language::hip, "hip"}}};

bool is_ptx_architecture(std::string_view name) {
  return name.starts_with("sm_") && name.size() >= 5 && name.size() <= 6 &&
         name.find_first_not_of("0123456789", 3) == name.npos;
}

uop::Target checked_target(const CustomDevice::Properties& given) {
  const auto require = [](bool holds, const char* rule) {
    if (!holds) throw DeviceError(rule);
  };
  require(static_cast<size_t>(given.language) < renderings.size(), "the language is unknown");
  require(!given.compiler.empty(), "`compiler` must identify the compiler, as it keys the disk cache");
  require(given.processors >= 1 && given.memory_bytes >= 1, "`processors` and `memory_bytes` must be positive");
  const Language language = renderings.at(static_cast<size_t>(given.language)).language;
  if (language == Language::c) {
    require(std::ranges::count(std::array{16, 32, 64}, given.vector_bytes) > 0, "`vector_bytes` must be 16, 32 or 64");
    return {.architecture = given.architecture, .processors = given.processors, .vector_bytes = given.vector_bytes};
  }
  require(given.subgroup_size == 32 || (given.subgroup_size == 64 && language == Language::hip),
          "`subgroup_size` must be 32, or in HIP 64");
  require(language != Language::ptx || is_ptx_architecture(given.architecture),
          "PTX needs an `architecture` such as sm_90");
  return gpu::gpu_target(language, given.architecture, given.processors, given.subgroup_size);
}

CustomDevice::Source published(const Source& source) {
  return {source.name, source.text, source.scratch_bytes, {source.workgroup[0], source.workgroup[1], 1}};
}

class CustomKernel final : public Kernel {
 public:
  explicit CustomKernel(CustomDevice::Launcher launcher) : launcher_(std::move(launcher)) {}
  void launch(const Launch& launch) const override { launcher_({launch.slots, launch.shards}); }

 private:
  CustomDevice::Launcher launcher_;
};

class CustomBackend final : public Backend {
 public:
  explicit CustomBackend(CustomDevice& custom) : custom_(custom) {}

  const CustomDevice::Properties& given() const { return given_; }
  const uop::Target& target() const override { return target_; }
  std::string extension() const override { return renderings.at(static_cast<size_t>(given_.language)).extension; }
  std::string identity() const override {
    return support::text("custom\n{}\n{}\n{}", given_.description, given_.compiler, given_.architecture);
  }
  std::string compile(const Source& source) const override { return custom_.compile(published(source)); }

  std::shared_ptr<const Kernel> load(const Source& source, const std::string& binary) const override {
    CustomDevice::Launcher launcher = custom_.load(published(source), binary);
    if (!launcher) fail<DeviceError>("CustomDevice::load gave no function for {}", source.name);
    return std::make_shared<CustomKernel>(std::move(launcher));
  }

 private:
  CustomDevice& custom_;
  const CustomDevice::Properties given_ = custom_.properties();
  const uop::Target target_ = checked_target(given_);
};

class Adapter final : public Device {
 public:
  Adapter(std::string name, std::shared_ptr<CustomDevice> custom)
      : name_(std::move(name)), custom_(std::move(custom)) {}

  const std::string& name() const override { return name_; }
  const Properties& properties() const override { return properties_; }
  bool is_host() const override { return false; }

  Address allocate(size_t bytes) override { return allocator_.allocate(bytes); }
  void release(Address address, size_t bytes) noexcept override { allocator_.release(address, bytes); }
  void trim() override { allocator_.trim(); }
  void upload(Address to, const void* from, size_t bytes) override {
    if (bytes > 0) custom_->upload(to, from, bytes);
  }
  void download(void* to, Address from, size_t bytes) override {
    if (bytes > 0) custom_->download(to, from, bytes);
  }
  void copy(Address to, Address from, size_t bytes) override {
    if (bytes > 0) custom_->copy(to, from, bytes);
  }
  void synchronize() override { custom_->synchronize(); }

  const Backend& backend(const std::string& /*name*/, const std::string& /*compiler*/) override { return backend_; }
  const Backend& source_backend(const std::string& /*compiler*/) override {
    fail<DeviceError>("{} runs only kernels that MIND renders", name_);
  }

 private:
  Address acquire(size_t bytes) {
    const Address block = custom_->allocate(bytes);
    if (block % 64 == 0) return block;
    custom_->free(block);
    fail<DeviceError>("{} allocated {:#x}, which is not aligned to 64 bytes", name_, block);
  }

  void free(Address block) noexcept {
    try {
      synchronize();
    } catch (...) {  // NOLINT(bugprone-empty-catch): the device is lost, so no kernel will use the block
    }
    custom_->free(block);
  }

  const std::string name_;
  const std::shared_ptr<CustomDevice> custom_;
  const CustomBackend backend_{*custom_};
  const Properties properties_{.description = backend_.given().description,
                               .memory_bytes = backend_.given().memory_bytes,
                               .processors = backend_.target().processors,
                               .subgroup_size = backend_.target().subgroup_size,
                               .backends = {backend_.extension()}};
  /// Its size classes end where a size could overflow.
  const size_t capacity_ = std::min(properties_.memory_bytes, size_t{1} << 60);
  CachingAllocator allocator_{{.name = name_,
                               .capacity_bytes = capacity_,
                               .cache_bytes = capacity_ / 4,
                               .acquire = [this](size_t bytes) { return acquire(bytes); },
                               .free = [this](Address block) { free(block); }}};
};

}  // namespace

std::unique_ptr<Device> adapt(const std::string& name, std::shared_ptr<CustomDevice> custom) {
  if (!custom) throw DeviceError("the pointer is null");
  return std::make_unique<Adapter>(name, std::move(custom));
}

}  // namespace device
}  // namespace mind
