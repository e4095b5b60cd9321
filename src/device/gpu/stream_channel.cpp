#include "device/gpu/stream_channel.h"

#include <cstring>

namespace mind::device::gpu {

StreamChannel::StreamChannel(const Context& context) : context_(context), stream_(ContextScope(context).stream()) {
  const ContextScope api(context);
  Event event = nullptr;
  api->create_event(&event, untimed_event);
  mark_ = {event, [&context](Event unused) { context.dispose([=](const Driver& own) { own.destroy_event(unused); }); }};
  std::byte* word = nullptr;
  api->allocate_pinned(&word, sizeof(uint64_t), 0);
  pinned_word_ = {word,
                  [&context](void* unused) { context.dispose([=](const Driver& own) { own.free_pinned(unused); }); }};
}

void StreamChannel::copy(Address to, Address from, size_t bytes) {
  if (bytes > 0) ContextScope(context_)->copy(to, from, bytes, stream_);
}

uint64_t StreamChannel::read(Address from, size_t bytes) {
  ContextScope(context_)->download(pinned_word_.get(), from, bytes, stream_);
  synchronize();
  uint64_t word = 0;
  std::memcpy(&word, pinned_word_.get(), bytes);
  return word;
}

}  // namespace mind::device::gpu
