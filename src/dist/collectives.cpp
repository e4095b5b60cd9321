// The collectives as nodes of a graph. On the CPU each is two effects, between which other kernels run. On a GPU it is
// one, which a graph of launches runs beside the kernels that don't need it.
#include <algorithm>
#include <bit>
#include <set>

#include "dist/nccl.h"
#include "dist/world.h"
#include "mind/creation.h"
#include "mind/elementwise.h"
#include "mind/movement.h"
#include "mind/registry.h"
#include "mind/runtime.h"
#include "support/format.h"
#include "support/public_types.h"

namespace mind::dist {
namespace {

using Tensors = std::vector<Tensor>;

/// The first bucket is small, so that it leaves early, and each is twice the last.
constexpr size_t first_bucket_bytes = 256 << 10, largest_bucket_bytes = 32 << 20;

/// The word that orders the effects holds the latest ticket.
uint64_t& latest_ticket(support::Effect::Slots slots) { return *std::bit_cast<uint64_t*>(slots[0]); }

const support::Effect beginning{"begin_collective", [](support::Effect::Slots slots) {
                                  latest_ticket(slots) = World::joined()->begin(call_in(slots));
                                }};
const support::Effect finishing{"finish_collective", [](support::Effect::Slots slots) {
                                  const Call call = call_in(slots);
                                  World::joined()->finish(latest_ticket(slots) - call.age, call.parts);
                                }};

/// What goes in one transfer, and tensors like its results. If there are none of those, it changes the inputs.
struct Bucket {
  Tensors inputs, results = {};
};

Tensors results_of_one(const Bucket& bucket) {
  Tensors results;
  for (const Tensor& input : bucket.inputs)
    results.push_back(input.detach().reshape(bucket.results.empty() ? input.shape() : bucket.results[0].shape()));
  return results;
}

/// Returns the results of all buckets, in order.
Tensors exchanged(Request request, const std::vector<Bucket>& buckets) {
  Tensors results;
  if (buckets.empty()) return results;
  const auto append = [&](const Tensors& more) { results.insert(results.end(), more.begin(), more.end()); };
  const Device device = buckets[0].inputs[0].device();
  if (World::joined() == nullptr) {
    for (const Bucket& bucket : buckets) append(results_of_one(bucket));
    return results;
  }
  const bool is_cuda = device.name().starts_with("cuda:");
  if (!is_cuda && device != Device("cpu"))
    support::fail<DeviceError>("collectives take tensors on cpu or cuda, not on {}", device.name());
  if (is_cuda) require_nccl(device);
  for (const auto& [inputs, outputs] : buckets) {
    if (!is_cuda) detail::add_effect(beginning, device, arguments_for(request, inputs, {}));
  }
  request.age = static_cast<int>(buckets.size());
  for (const auto& [inputs, outputs] : buckets) {
    --request.age;
    const Tensors read = is_cuda && !outputs.empty() ? inputs : Tensors();
    append(detail::add_effect(is_cuda ? nccl_effect : finishing, device,
                              arguments_for(request, read, outputs.empty() ? inputs : outputs)));
  }
  realize(results);
  return results;
}

/// From the last to the first, as a backward pass gives gradients. A bucket has one dtype.
Tensors exchanged_in_buckets(const Request& request, const Tensors& tensors) {
  std::vector<Bucket> buckets;
  size_t room = 0, capacity = first_bucket_bytes;
  for (const Tensor& tensor : Tensors(tensors.rbegin(), tensors.rend())) {
    if (tensor.device() != tensors[0].device())
      support::fail<DeviceError>("a collective's tensors are on {} and {}", tensors[0].device().name(),
                                 tensor.device().name());
    if (room == 0 || tensor.dtype() != buckets.back().inputs[0].dtype()) {
      buckets.emplace_back();
      room = std::exchange(capacity, std::min(2 * capacity, largest_bucket_bytes));
    }
    buckets.back().inputs.push_back(tensor);
    // A dynamic extent's bound may differ among the ranks, so it can't count.
    size_t bytes = element_size(tensor.dtype());
    for (const Dim& extent : tensor.shape()) bytes *= extent.is_symbolic() ? 1 : extent.value();
    room -= std::min(room, bytes);
  }
  const Tensors results = exchanged(request, buckets);
  return {results.rbegin(), results.rend()};
}

bool compares(Combine combine) { return combine == Combine::max || combine == Combine::min; }

/// Turns a float's bits into an integer that is ordered as the floats are, and back.
Tensor with_negatives_reversed(const Tensor& bits) {
  return where(bits < 0, bits ^ (bits.dtype() == i32 ? INT32_MAX : INT64_MAX), bits);
}

/// NCCL promises nothing of NaN, so floats are compared as integers, with NaN at the end that wins.
Tensor ranked(Combine combine, const Tensor& x) {
  const DType integer = x.dtype() == f32 ? i32 : i64;
  const int64_t greatest = integer == i32 ? INT32_MAX : INT64_MAX;
  return where(isnan(x), combine == Combine::max ? greatest : ~greatest, with_negatives_reversed(x.bitcast(integer)));
}

Tensor prepared_for(Combine combine, const Tensor& x) {
  const bool is_float = support::is_floating(x.dtype());
  if (combine == Combine::mean && !is_float)
    throw DTypeError("the mean over ranks is of floats; cast the tensor, or take the sum");
  const Tensor wide = element_size(x.dtype()) >= 4 ? x : x.cast(is_float ? f32 : i32);
  return is_float && compares(combine) ? ranked(combine, wide.detach()) : wide;
}

Tensor finished(Combine combine, const Tensor& combined, DType dtype) {
  if (support::is_floating(dtype) && compares(combine))
    return with_negatives_reversed(combined).bitcast(dtype == f64 ? f64 : f32).cast(dtype);
  return (combine == Combine::mean && world_size() > 1 ? combined / world_size() : combined).cast(dtype);
}

void check_root(int root) {
  if (root < 0 || root >= world_size())
    support::fail<IndexError>("broadcast: there is no rank {} of {}", root, world_size());
}

}  // namespace

int rank() { return World::joined() != nullptr ? World::joined()->network().rank : 0; }
int world_size() { return World::joined() != nullptr ? World::joined()->network().size : 1; }
int local_rank() { return World::joined() != nullptr ? World::joined()->network().local_rank : 0; }

Device local_device() {
  const Device usual = zeros({}).device();
  if (world_size() == 1 || !usual.name().starts_with("cuda:")) return usual;
  // A launcher may show each rank only its own.
  const auto count =
      std::ranges::count_if(list_devices(), [](const DeviceInfo& each) { return each.name.starts_with("cuda:"); });
  return support::text("cuda:{}", local_rank() % count);
}

Tensor all_reduce(const Tensor& x, Combine combine) {
  return finished(combine, exchanged({Kind::all_reduce, combine}, {Bucket{{prepared_for(combine, x)}}})[0], x.dtype());
}

Tensors all_reduce(const Tensors& tensors, Combine combine) {
  Tensors defined, results = tensors;
  for (const Tensor& tensor : tensors) {
    if (tensor.defined()) defined.push_back(prepared_for(combine, tensor));
  }
  const Tensors combined = exchanged_in_buckets({Kind::all_reduce, combine}, defined);
  auto next = combined.begin();
  for (Tensor& result : results) {
    if (result.defined()) result = finished(combine, *next++, result.dtype());
  }
  return results;
}

Tensor broadcast(const Tensor& x, int root) {
  check_root(root);
  return exchanged({.kind = Kind::broadcast, .root = root}, {Bucket{{x}}})[0];
}

Tensor all_gather(const Tensor& x) {
  std::vector<Dim> shape{world_size()};
  for (const Dim& extent : x.shape()) shape.push_back(extent);
  return exchanged({Kind::all_gather}, {Bucket{{x}, {zeros_like(x).unsqueeze(0).expand(shape)}}})[0];
}

Tensor reduce_scatter(const Tensor& x, Combine combine) {
  if (x.rank() == 0 || x.size(0) % world_size() != 0) {
    support::fail<ShapeError>("reduce_scatter: the first axis of {} is no multiple of the {} ranks",
                              support::printed(x.shape()), world_size());
  }
  const Tensor wide = prepared_for(combine, x), share = zeros_like(wide).slice(0, 0, x.size(0) / world_size());
  return finished(combine, exchanged({Kind::reduce_scatter, combine}, {Bucket{{wide}, {share}}})[0], x.dtype());
}

/// A GPU needs something to exchange.
void barrier() {
  exchanged({Kind::barrier}, {Bucket{{zeros({}, i32)}}});
  synchronize();
}

void broadcast_state(const nn::ModelView& model, int root) {
  check_root(root);
  if (World::joined() == nullptr) return;
  Tensors own;
  std::set<const void*> seen;
  for (const auto& [name, tensor] : model.tensors()) {
    if (seen.insert(detail::address_of(tensor)).second) own.push_back(tensor);
  }
  const Tensors shared = exchanged_in_buckets({.kind = Kind::broadcast, .root = root}, own);
  for (size_t i = 0; i < own.size(); ++i) own[i].assign(shared[i]);
  realize(own);
}

}  // namespace mind::dist
