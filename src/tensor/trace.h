// Running a function once on placeholders, to get a plan that can be replayed without it.
#pragma once

#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "jit/plan.h"
#include "mind/jit.h"
#include "tensor/access.h"

namespace mind::detail {

/// Where a replay finds a plan's input or number, and where it assigns.
struct Origin {
  enum Kind : uint8_t { argument, capture, fault_flag, constant, seed, draw } kind;
  /// Among the arguments, or among the recording's tensors.
  size_t position = 0;
  bool operator==(const Origin&) const = default;
};

/// A traced function, for one signature.
struct Recording {
  struct Output {
    DType dtype;
    /// A Tuple.
    UOp shape;
    /// The tensor that it is assigned to; none for a result.
    std::optional<Origin> target = {};
    /// The input that held the target's old value.
    std::optional<size_t> old_input = {};
  };

  /// What the plan assumes of a captured tensor, which is at this position in `tensors`.
  struct Capture {
    size_t position;
    DType dtype;
    device::Device* device;
    bool trainable;
  };

  device::Device* device = nullptr;
  /// A trace gives the request, which `jit` trades for a plan. With no outputs there is neither, and no device.
  exec::Request request;
  std::shared_ptr<const exec::Plan> plan;
  std::vector<Origin> inputs, numbers;
  /// Results first.
  std::vector<Output> outputs;
  std::vector<uint64_t> result_words;
  UOps result_dims;
  /// Captured tensors, and constants that the function made from host data.
  std::vector<std::shared_ptr<TensorState>> tensors;
  std::unordered_set<const TensorState*> is_captured;
  /// For each argument, the tensor that the function also captured and that the argument then was, or null.
  std::vector<std::shared_ptr<TensorState>> also_captured;
  std::vector<Capture> captures;
  uint64_t draws = 0;
};

/// For a tensor that is used outside the trace whose placeholders it depends on.
[[noreturn]] void throw_escaped();

/// While it lives it is the thread's trace, and the tensors that the function touches have stand-ins here.
class Trace {
 public:
  /// With a target, the graph is for that, whatever device its tensors are on.
  explicit Trace(const uop::Target* target = nullptr);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  uint64_t id() const { return id_; }
  const uop::Target* target() const { return target_; }

  /// `shapes` and `dims` are those that the function is to see, symbols included.
  Recording record(Flat arguments, const std::vector<UOps>& shapes, const UOps& dims,
                   const std::function<Flat(Flat)>& body);

  /// The tensor's own state if this trace made it. Else it is captured, and this is its stand-in.
  std::shared_ptr<TensorState> local(const Tensor& tensor);

  /// Stand-ins have no history. Throws TraceError if that cuts a path from one of `targets`, through a captured tensor,
  /// to the loss whose graph this is.
  void check_captured_history(const UOp& graph, const UOps& targets) const;

  /// The seed and the number of the next draw.
  std::pair<UOp, UOp> next_draw(device::Device& device);

 private:
  struct StandIn {
    std::shared_ptr<TensorState> real, local;
    UOp placeholder;
    Origin origin;
  };

  UOp placeholder(DType dtype, const UOps& shape, device::Device& device, Origin origin, bool is_number);
  std::shared_ptr<TensorState> stand_in(const std::shared_ptr<TensorState>& real, const UOps& shape, Origin origin,
                                        device::Device* number_device);
  Origin origin_of(const UOp& leaf);
  void describe(UOps outputs);

  uint64_t id_;
  const uop::Target* target_;
  Recording recording_;
  std::vector<StandIn> stand_ins_;
  /// For each argument, its place in `stand_ins_`.
  std::vector<size_t> arguments_;
  std::unordered_map<const TensorState*, std::shared_ptr<TensorState>> captured_;
  uop::UOpMap<Origin> origins_;
};

/// What the graphs that this thread makes on the device are for. Null for the host, whose compiler may be absent.
const uop::Target* accelerator_of(device::Device& device);

}  // namespace mind::detail
