#include "dist/nccl.h"

#include "dist/world.h"
#include "support/format.h"
#include "support/library.h"

namespace mind::dist {
namespace {

using Communicator = struct OpaqueCommunicator*;
struct UniqueId {
  std::array<std::byte, 128> bytes;
};
constexpr int nccl_bytes = 1;

const support::Library& nccl_library() try {
  static const auto& library = *new support::Library(support::Library::open("libnccl.so.2"));
  return library;
} catch (const DeviceError& error) {
  support::fail<DeviceError>("collectives on a GPU need NCCL ({}); install it, or put it on the loader's path",
                             error.what());
}

/// The arguments must have the parameters' very types.
template <class... Arguments>
void call_nccl(const char* name, Arguments... arguments) {
  const int result = nccl_library().function<int(Arguments...)>(name)(arguments...);
  if (result == 0) return;
  const char* meaning = nccl_library().function<const char*(int)>("ncclGetErrorString")(result);
  World::joined()->end_job(support::text("{} failed on rank {}: {}; NCCL_DEBUG=WARN says more", name, rank(), meaning));
}

/// For the GPU whose context is current.
Communicator communicator() {
  static Communicator made = [] {
    UniqueId id{};
    if (rank() == 0) call_nccl("ncclGetUniqueId", &id);
    const std::vector<Part> parts{{id.bytes.data(), u8, {sizeof id}}};
    World::joined()->finish(World::joined()->begin({{Kind::nccl_setup}, parts}), parts);
    Communicator joined = nullptr;
    call_nccl("ncclCommInitRank", &joined, world_size(), id, rank());
    return joined;
  }();
  return made;
}

int nccl_type(DType dtype) {
  return dtype == f32 ? 7 : dtype == f64 ? 8 : dtype == i32 ? 2 : dtype == u32 ? 3 : dtype == i64 ? 4 : 5;
}
int nccl_operation(Combine combine) {
  return combine == Combine::product ? 1 : combine == Combine::max ? 2 : combine == Combine::min ? 3 : 0;
}

/// NCCL would hang on calls that differ, so the hosts compare them, and keep the time.
void announce(support::Effect::Slots slots) {
  Call call = call_in(slots);
  call.is_on_gpu = true;
  World::joined()->begin(std::move(call));
}

void enqueue(support::Effect::Slots slots, void* stream) {
  const Call call = call_in(slots);
  Communicator ranks = communicator();
  const Part &first = call.parts.front(), &last = call.parts.back();
  const int type = nccl_type(first.dtype), operation = nccl_operation(call.combine);
  if (call.kind == Kind::all_gather)
    return call_nccl("ncclAllGather", first.data, last.data, first.bytes(), nccl_bytes, ranks, stream);
  if (call.kind == Kind::reduce_scatter)
    return call_nccl("ncclReduceScatter", first.data, last.data, last.elements(), type, operation, ranks, stream);
  call_nccl("ncclGroupStart");
  for (const Part& part : call.parts) {
    if (call.kind == Kind::broadcast) {
      call_nccl("ncclBroadcast", part.data, part.data, part.bytes(), nccl_bytes, call.root, ranks, stream);
    } else {
      call_nccl("ncclAllReduce", part.data, part.data, part.elements(), type, operation, ranks, stream);
    }
  }
  call_nccl("ncclGroupEnd");
}

}  // namespace

const support::Effect nccl_effect{"nccl_collective", announce, enqueue};

void require_nccl(const Device& device) {
  nccl_library();
  static const Device first = device;
  if (device != first)
    support::fail<DeviceError>("a rank has one GPU, and this one's is {}, not {}", first.name(), device.name());
}

}  // namespace mind::dist
