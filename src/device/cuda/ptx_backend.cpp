#include "device/cuda/ptx_backend.h"

#include <algorithm>
#include <vector>

#include "mind/error.h"
#include "support/format.h"

namespace mind::device::cuda {
namespace {

uop::Target target_of(const Context& context) {
  uop::Target target;
  target.language = uop::Target::Language::ptx;
  target.architecture = support::text("sm_{}{}", context.attribute(Attribute::capability_major),
                                      context.attribute(Attribute::capability_minor));
  target.processors = context.attribute(Attribute::multiprocessors);
  target.subgroup_size = 32;
  target.workgroup_bytes = 48 << 10;
  target.vector_bytes = 0;
  return target;
}

std::shared_ptr<OpaqueModule> load_module(const Context& context, const std::string& cubin) {
  Module loaded = nullptr;
  ContextScope(context)->load_module(&loaded, cubin.data());
  return {loaded,
          [&context](Module unused) { context.dispose([=](const Driver& api) { api.unload_module(unused); }); }};
}

class PtxKernel final : public Kernel {
 public:
  PtxKernel(const Context& context, const Source& source, const std::string& cubin)
      : context_(context), module_(load_module(context, cubin)), workgroup_(source.workgroup) {
    ContextScope(context_)->find_function(&function_, module_.get(), source.name.c_str());
  }

  void launch(const Launch& launch) const override {
    const auto [workgroups, threads, shared_bytes] =
        launch.grid != nullptr ? *launch.grid : Grid{{launch.shards, 1, 1}, {workgroup_[0], workgroup_[1], 1}, 0};
    if (std::max({std::ranges::max(workgroups), std::ranges::max(threads), shared_bytes}) > INT32_MAX) {
      support::fail<LimitError>("a grid of [{}] workgroups of [{}] threads is too large", support::join(workgroups),
                                support::join(threads));
    }
    std::vector<void*> parameters;
    parameters.reserve(launch.slots.size());
    for (const uint64_t& slot : launch.slots) parameters.push_back(const_cast<uint64_t*>(&slot));
    ContextScope(context_)->launch(function_, workgroups[0], workgroups[1], workgroups[2], threads[0], threads[1],
                                   threads[2], shared_bytes, context_.stream, parameters.data(), nullptr);
  }

 private:
  const Context& context_;
  std::shared_ptr<OpaqueModule> module_;
  std::array<int, 2> workgroup_;
  Function function_ = nullptr;
};

class PtxBackend final : public Backend {
 public:
  explicit PtxBackend(const Context& context) : context_(context), target_(target_of(context)) {
    driver().version(&driver_version_);
  }

  const uop::Target& target() const override { return target_; }
  std::string extension() const override { return "ptx"; }
  std::string identity() const override { return support::text("ptx {} {}", target_.architecture, driver_version_); }

  std::string compile(const Source& source) const override {
    const ContextScope api(context_);
    std::string log(16 << 10, '\0');
    LinkOption options[] = {LinkOption::error_log, LinkOption::error_log_bytes};
    void* values[] = {log.data(), reinterpret_cast<void*>(log.size())};
    Link link = nullptr;
    api->create_link(std::size(options), options, values, &link);
    const auto destroy = [&](Link finished) { api->destroy_link.unchecked(finished); };
    const std::unique_ptr<OpaqueLink, decltype(destroy)> owner(link, destroy);

    void* cubin = nullptr;
    size_t bytes = 0;
    Result result = api->add_to_link.unchecked(link, LinkInput::ptx, const_cast<char*>(source.text.c_str()),
                                               source.text.size() + 1, source.name.c_str(), 0, nullptr, nullptr);
    if (result == Result::success) result = api->complete_link.unchecked(link, &cubin, &bytes);
    if (result != Result::success) support::fail<CompileError>("{}:\n{}", describe(result), log.c_str());
    return std::string(static_cast<const char*>(cubin), bytes);
  }

  std::shared_ptr<const Kernel> load(const Source& source, const std::string& binary) const override {
    return std::make_shared<PtxKernel>(context_, source, binary);
  }

 private:
  const Context& context_;
  const uop::Target target_;
  int driver_version_ = 0;
};

}  // namespace

std::unique_ptr<Backend> make_ptx_backend(const Context& context) { return std::make_unique<PtxBackend>(context); }

}  // namespace mind::device::cuda
