#include "device/webgpu/wgsl_backend.h"

#include <algorithm>

#include "mind/error.h"

namespace mind::device::webgpu {
namespace {

size_t count_buffers(std::string_view source) {
  constexpr std::string_view declaration = "var<storage";
  size_t count = 0;
  for (size_t at = source.find(declaration); at != source.npos; at = source.find(declaration, at + 1)) ++count;
  return count;
}

void check_compilation() {
  if (const Failure failure = Failure::take()) throw CompileError(failure.message);
}

class WgslKernel final : public Kernel {
 public:
  WgslKernel(Queue& queue, Pipeline pipeline) : queue_(queue), pipeline_(std::move(pipeline)) {}
  void launch(const Launch& launch) const override { queue_.launch(pipeline_, launch); }

 private:
  Queue& queue_;
  Pipeline pipeline_;
};

class WgslBackend final : public Backend {
 public:
  WgslBackend(const Connection& connection, Queue& queue)
      : connection_(connection), queue_(queue), target_(target_of(connection.adapter)) {}

  const uop::Target& target() const override { return target_; }
  std::string extension() const override { return "wgsl"; }
  std::string identity() const override { return "wgsl " + target_.architecture + " " + connection_.adapter.driver; }

  /// WebGPU gives out no binaries, so the checked source stands for one. Drivers have caches of their own.
  std::string compile(const Source& source) const override {
    parse(source.text);
    return source.text;
  }

  std::shared_ptr<const Kernel> load(const Source& source, const std::string& binary) const override {
    const Owned module = parse(binary);
    const size_t buffers = count_buffers(binary);
    Owned bindings = layout_for(buffers);
    Handle group = bindings.get();
    const ListDescriptor<Handle> groups{.count = 1, .items = &group};
    const Owned layout(api().create_pipeline_layout(connection_.device(), &groups), api().release_pipeline_layout);
    const PipelineDescriptor descriptor{.layout = layout.get(), .module = module.get(), .entry = Text::of(source.name)};
    Owned pipeline(api().create_pipeline(connection_.device(), &descriptor), api().release_pipeline);
    check_compilation();
    return std::make_shared<WgslKernel>(queue_, Pipeline{std::move(pipeline), std::move(bindings), buffers});
  }

 private:
  Owned parse(const std::string& text) const {
    const WgslSource source{.code = Text::of(text)};
    const Head descriptor{&source.chain};
    Owned module(api().create_module(connection_.device(), &descriptor), api().release_module);
    check_compilation();
    return module;
  }

  Owned layout_for(size_t buffers) const {
    std::vector<LayoutEntry> entries;
    for (uint32_t binding = 0; binding <= buffers; ++binding) {
      entries.push_back(
          {.binding = binding, .kind = binding == 0 ? LayoutEntry::uniform_buffer : LayoutEntry::storage_buffer});
    }
    const ListDescriptor<LayoutEntry> descriptor{.count = entries.size(), .items = entries.data()};
    return {api().create_group_layout(connection_.device(), &descriptor), api().release_group_layout};
  }

  const Connection& connection_;
  Queue& queue_;
  const uop::Target target_;
};

}  // namespace

uop::Target target_of(const Adapter& adapter) {
  const Limits& limits = adapter.limits;
  const bool software = adapter.type == software_adapter;
  return {.language = uop::Target::Language::wgsl,
          .architecture = adapter.name,
          // WebGPU doesn't tell, so these are typical.
          .processors = software                           ? 4
                        : adapter.type == discrete_adapter ? 128
                                                           : 16,
          .subgroup_size = 32,
          .workgroup_bytes = limits.workgroup_bytes,
          .vector_bytes = 0,
          .has_shuffles = false,
          .only_words = true,
          .exact_floats = false,
          // What every adapter allows. More would exchange more values than workgroup memory is sure to hold.
          .most_threads = 256,
          .most_buffers = static_cast<int>(std::min(limits.storage_buffers, 64U)),
          // An index has 32 bits and a sign.
          .most_buffer_bytes = static_cast<int64_t>(std::min<uint64_t>(limits.storage_binding_bytes, INT32_MAX)),
          .most_iterations = adapter.name.starts_with("llvmpipe") ? most_software_iterations : 0};
}

std::unique_ptr<Backend> make_wgsl_backend(const Connection& connection, Queue& queue) {
  return std::make_unique<WgslBackend>(connection, queue);
}

}  // namespace mind::device::webgpu
