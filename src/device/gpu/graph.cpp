#include "device/gpu/graph.h"

#include <algorithm>
#include <map>

#include "device/gpu/effect_kernel.h"

namespace mind::device::gpu {
namespace {

/// An Invocation as HIP lays it out.
struct HipInvocation {
  std::array<unsigned, 3> threads;
  void** extra;
  Function function;
  std::array<unsigned, 3> workgroups;
  void** parameters;
  unsigned shared_bytes;
};

class DriverGraph final : public LaunchGraph {
 public:
  explicit DriverGraph(const Context& context) : context_(context) { ContextScope(context)->create_graph(&graph_, 0); }
  DriverGraph(const DriverGraph&) = delete;
  DriverGraph& operator=(const DriverGraph&) = delete;

  ~DriverGraph() override {
    context_.dispose([this](const Driver& api) {
      if (executable_ != nullptr) api.destroy_executable(executable_);
      api.destroy_graph(graph_);
    });
  }

  bool add(const LaunchNode& node) {
    const ContextScope api(context_);
    std::vector<GraphNode> before;
    for (const size_t earlier : node.after) before.push_back(nodes_[earlier].handle);
    if (const auto* other = dynamic_cast<const EffectKernel*>(node.kernel))
      return add(api, other->effect, node.launch.slots, before);
    const auto& kernel = dynamic_cast<const ModuleKernel&>(*node.kernel);
    // Such a kernel's wait covers the earlier ones too: the kernel that it waits for did not end before its own wait.
    const bool starts_early = kernel.may_start_early() && before.size() == 1 && nodes_[node.after[0]].kernel != nullptr;
    GraphNode handle = nullptr;
    const Result result = api->add_node.unchecked(&handle, graph_, before.data(), starts_early ? 0 : before.size(),
                                                  describe(api, kernel, node.launch));
    if (result == Result::unknown_function) return false;
    api->add_node.check(result);
    if (starts_early) api->add_early_edge(graph_, before[0], handle);
    nodes_.push_back({&kernel, handle});
    return true;
  }

  void finish() { ContextScope(context_)->instantiate(&executable_, graph_, 0); }

  bool update(size_t node, const Launch& launch) override {
    // What another library has recorded is its own, and may hold resources that an update would drop.
    if (effects_.contains(node))
      return std::ranges::equal(launch.slots.subspan(1), std::span(effects_[node].slots).subspan(1));
    const ContextScope api(context_);
    api->update_node(executable_, nodes_[node].handle, describe(api, *nodes_[node].kernel, launch));
    return true;
  }

  void launch(Channel* channel) override {
    for (const auto& [node, recorded] : effects_) recorded.effect->run(recorded.slots);
    const ContextScope api(context_);
    api->launch_graph(executable_, StreamChannel::stream_of(channel, api));
  }

 private:
  struct Node {
    /// Null for an effect.
    const ModuleKernel* kernel;
    GraphNode handle;
  };
  struct RecordedEffect {
    const support::Effect* effect;
    std::vector<uint64_t> slots;
  };

  bool add(const ContextScope& api, const support::Effect& effect, std::span<const uint64_t> slots,
           std::span<const GraphNode> before) {
    GraphNode handle = api->add_captured(graph_, before, [&](Stream stream) { effect.enqueue(slots, stream); });
    effects_[nodes_.size()] = {&effect, {slots.begin(), slots.end()}};
    nodes_.push_back({nullptr, handle});
    return handle != nullptr;
  }

  /// Valid until the next call.
  const void* describe(const ContextScope& api, const ModuleKernel& kernel, const Launch& launch) {
    in_cuda_ = kernel.invocation(api, launch, room_);
    if (api->api == Api::cuda) return &in_cuda_;
    auto& [function, workgroups, threads, shared_bytes, parameters, extra] = in_cuda_;
    in_hip_ = {threads, extra, function, workgroups, parameters, shared_bytes};
    return &in_hip_;
  }

  const Context& context_;
  /// Kept, since its nodes name those of the executable.
  Graph graph_ = nullptr;
  Executable executable_ = nullptr;
  std::vector<Node> nodes_;
  std::map<size_t, RecordedEffect> effects_;

  ModuleKernel::Room room_;
  Invocation in_cuda_{};
  HipInvocation in_hip_{};
};

}  // namespace

std::unique_ptr<LaunchGraph> record_graph(const Context& context, std::span<const LaunchNode> nodes) {
  auto graph = std::make_unique<DriverGraph>(context);
  for (const LaunchNode& node : nodes) {
    if (!graph->add(node)) return nullptr;
  }
  graph->finish();
  return graph;
}

}  // namespace mind::device::gpu
