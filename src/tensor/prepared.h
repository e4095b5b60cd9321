// What a PreparedCall is underneath.
#pragma once

#include "jit/runner.h"
#include "mind/prepared_call.h"
#include "support/errand.h"
#include "tensor/trace.h"

namespace mind::detail {

/// Its functions are those of PreparedCall.
class Prepared {
 public:
  struct Definition {
    std::shared_ptr<const Recording> recording;
    /// By slot.
    std::vector<uop::Variable> variables;
    std::vector<UOps> argument_shapes;
    std::shared_ptr<exec::Context> context;
  };

  /// `symbols` are the examples' extents. Throws TraceError for a function that can't work in buffers.
  Prepared(Definition definition, std::vector<Tensor> examples, std::vector<int64_t> symbols);
  Prepared(const Prepared&) = delete;
  Prepared& operator=(const Prepared&) = delete;
  ~Prepared();

  void start(std::span<const InputBuffer> inputs, std::span<const OutputBuffer> outputs, bool in_background);
  bool is_done() { return errand_ ? errand_->is_done() : channel_->has_reached_mark(); }
  void wait();
  void cancel() { ++cancellations_; }

  void use_stream(void* stream);
  void set_extent(std::string_view name, int64_t extent);
  size_t input_bytes(size_t input) const { return bytes_of(port(arguments_, "input", input)); }
  size_t output_bytes(size_t output) const { return bytes_of(port(results_, "output", output)); }
  Shape output_shape(size_t output) const;
  void load_captures();
  void store_captures();

 private:
  /// An argument or a result. Its storage stands for whichever buffer the caller gives.
  struct Port {
    DType dtype;
    UOps shape;
    UOp elements;
    exec::StoragePtr storage;
  };
  /// An output that is an assignment, and the input that has its old value, if that is read.
  struct Carry {
    size_t output;
    std::optional<size_t> input;
    Origin target;
    /// What the last whole call left, if the plan doesn't read it.
    exec::StoragePtr unread = {};
  };

  Port make_port(DType dtype, const UOps& shape) const;
  static const Port& port(const std::vector<Port>& ports, const char* kind, size_t position);
  size_t bytes_of(const Port& port) const;
  template <class Void>
  void attach(const std::vector<Port>& ports, const char* kind, std::span<const Buffer<Void>> buffers) const;
  void require_apart() const;

  exec::StoragePtr& latest(Carry& carry) { return carry.input ? given_.inputs[*carry.input].storage : carry.unread; }
  void make_carries();
  void take_captures();
  void warm_up();
  void run();
  void finish_on_the_host();

  const Definition definition_;
  const Recording& recording_ = *definition_.recording;
  exec::Context& context_ = *definition_.context;
  device::Device& device_;
  /// Tiny tensors in the arguments' places, once the examples have served.
  std::vector<Tensor> examples_;
  std::unique_ptr<device::Channel> channel_;
  std::unique_ptr<exec::Runner> runner_;

  std::vector<Port> arguments_, results_;
  std::vector<Carry> carries_;
  exec::Arguments given_;
  std::vector<exec::StoragePtr> outputs_;
  /// The position of the index-fault flag among the inputs, and what clears it.
  std::optional<size_t> flag_;
  exec::StoragePtr zero_;
  bool has_assigned_ = false;

  support::Cancellations cancellations_ = 0;
  support::Stop stop_;
  /// On the host. Last, so that it ends first.
  std::optional<support::Errand> errand_;
};

}  // namespace mind::detail
