#include "device/gpu/transfers.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace mind::device::gpu {
namespace {

// Each of these makes the thing if it is still null.

Stream stream_in(const ContextScope& api, Stream& stream) {
  if (stream == nullptr) api->create_stream(&stream, non_blocking_stream);
  return stream;
}

Event event_in(const ContextScope& api, Event& event) {
  if (event == nullptr) api->create_event(&event, untimed_event);
  return event;
}

std::byte* pinned_in(const ContextScope& api, std::byte*& memory, size_t bytes) {
  if (memory == nullptr) api->allocate_pinned(&memory, bytes, 0);
  return memory;
}

}  // namespace

Transfers::Buffer& Transfers::Ring::next(const ContextScope& api) {
  const auto is_taken = [&](const Buffer& buffer) {
    return buffer.free != nullptr && api->query_event.unchecked(buffer.free) != Result::success;
  };
  if (buffers.empty() || is_taken(buffers.front())) {
    // Pinning is so slow that the kernels end meanwhile. A ring that grew by one would take many uploads to suffice.
    const size_t doubled = std::clamp<size_t>(2 * buffers.size(), 1, most);
    if (doubled == buffers.size()) api->wait_for_event(buffers.front().free);
    buffers.insert(buffers.begin(), doubled - buffers.size(), Buffer());
  }
  buffers.push_back(buffers.front());
  buffers.pop_front();
  return buffers.back();
}

void Transfers::upload(Address to, const std::byte* from, size_t bytes) {
  const ContextScope api(context_);
  for (size_t done = 0; done < bytes; done += piece_bytes) {
    upload_piece(api, to + done, from + done, std::min(piece_bytes, bytes - done));
  }
}

void Transfers::upload_piece(const ContextScope& api, Address to, const std::byte* from, size_t bytes) {
  const std::lock_guard lock(uploading_);
  const bool is_large = bytes > small_uploads_.bytes;
  Ring& ring = is_large ? large_uploads_ : small_uploads_;
  Buffer& buffer = ring.next(api);
  Event free = event_in(api, buffer.free);
  std::memcpy(pinned_in(api, buffer.host, ring.bytes), from, bytes);
  if (is_large && buffer.device == 0) buffer.device = api->try_to_allocate(ring.bytes);
  if (buffer.device == 0) {
    api->upload(to, buffer.host, bytes, api.stream());
  } else {
    api->upload(buffer.device, buffer.host, bytes, stream_in(api, upload_stream_));
    api->record_event(event_in(api, arrived_), upload_stream_);
    api->hold_stream(api.stream(), arrived_, 0);
    api->copy(to, buffer.device, bytes, api.stream());
  }
  api->record_event(free, api.stream());
}

void Transfers::download(Fence after, std::byte* to, Address from, size_t bytes) {
  const ContextScope api(context_);
  const std::lock_guard lock(downloading_);
  // A small copy that follows all work holds up nothing, and is back sooner without a change of streams.
  const bool is_in_line = after == 0 && bytes <= small_uploads_.bytes;
  Stream stream = is_in_line ? api.stream() : stream_in(api, download_stream_);
  if (!is_in_line) wait_for_fence(api, stream, after != 0 ? after : fence());

  const auto buffer_for = [&](size_t offset) -> Buffer& { return downloads_[offset / piece_bytes % 2]; };
  const auto length_at = [&](size_t offset) { return std::min(piece_bytes, bytes - offset); };
  const auto start = [&](size_t offset) {
    if (offset >= bytes) return;
    Buffer& buffer = buffer_for(offset);
    api->download(pinned_in(api, buffer.host, piece_bytes), from + offset, length_at(offset), stream);
    api->record_event(event_in(api, buffer.free), stream);
  };
  start(0);
  for (size_t offset = 0; offset < bytes; offset += piece_bytes) {
    start(offset + piece_bytes);
    api->wait_for_event(buffer_for(offset).free);
    std::memcpy(to + offset, buffer_for(offset).host, length_at(offset));
  }
}

Fence Transfers::fence() {
  const ContextScope api(context_);
  const std::lock_guard lock(fencing_);
  api->record_event(event_in(api, fences_[(latest_ + 1) % fences_.size()]), api.stream());
  return ++latest_;
}

Event Transfers::event_of(Fence fence) const {
  const Fence oldest = latest_ + 1 - std::min<Fence>(latest_, fences_.size());
  return fences_[std::max(fence, oldest) % fences_.size()];
}

bool Transfers::has_reached(Fence fence) {
  const ContextScope api(context_);
  const std::lock_guard lock(fencing_);
  return api->has_reached(event_of(fence));
}

void Transfers::wait_for_fence(const ContextScope& api, Stream stream, Fence fence) {
  const std::lock_guard lock(fencing_);
  api->hold_stream(stream, event_of(fence), 0);
}

void Transfers::trim() noexcept {
  const std::lock_guard lock(uploading_);
  for (Buffer& buffer : large_uploads_.buffers) {
    const Address address = std::exchange(buffer.device, 0);
    if (address != 0) context_.dispose([=](const Driver& api) { api.free(address); });
  }
}

}  // namespace mind::device::gpu
