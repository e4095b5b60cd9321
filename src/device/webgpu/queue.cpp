#include "device/webgpu/queue.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "mind/error.h"

namespace mind::device::webgpu {
namespace {

/// The GPU starts on a batch while the host records the next.
constexpr size_t batch_commands = 32, most_batches_in_flight = 4;
constexpr size_t argument_bytes = 256 << 10;
/// Transfers go through staging memory in pieces of this size.
constexpr size_t transfer_bytes = 16 << 20;

size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

}  // namespace

Queue::Queue(const Connection& connection)
    : connection_(connection),
      queue_(api_.queue_of(connection.device())),
      argument_buffer_(new_buffer(uniform | copy_to, argument_bytes)),
      readback_(new_buffer(map_read | copy_to, transfer_bytes)) {
  check("opening a WebGPU device");
}

std::unique_lock<std::mutex> Queue::lock() {
  api();  // After a fork, the mutex may belong to a thread that is gone.
  return std::unique_lock(mutex_);
}

Owned Queue::new_buffer(uint64_t usage, uint64_t bytes) const {
  const BufferDescriptor descriptor{.usage = usage, .bytes = bytes};
  return {api_.create_buffer(connection_.device(), &descriptor), api_.release_buffer};
}

Address Queue::acquire(size_t bytes) {
  const auto held = lock();
  bytes = std::min(bytes, connection_.adapter.limits.buffer_bytes / 4 * 4);  // the allocator rounds up
  Owned buffer = new_buffer(storage | copy_from | copy_to, bytes);
  if (Failure::take()) {
    wait();  // which frees the buffers that only commands still hold
    return 0;
  }
  do {
    last_block_ = (last_block_ + 1) & (~uint64_t{0} >> offset_bits);
  } while (last_block_ == 0 || blocks_.contains(last_block_));
  blocks_.emplace(last_block_, Block{std::move(buffer), bytes});
  return last_block_ << offset_bits;
}

void Queue::free(Address address) noexcept {
  if (is_out_of_reach()) return;
  const std::lock_guard held(mutex_);
  blocks_.erase(address >> offset_bits);
}

/// All from the address to the end of its block, as far as one binding reaches.
GroupEntry Queue::locate(Address address) const {
  const auto block = blocks_.find(address >> offset_bits);
  const uint64_t offset = address & ((uint64_t{1} << offset_bits) - 1);
  if (block == blocks_.end() || offset >= block->second.bytes) {
    support::fail<DeviceError>("{:#x} is not an address on this WebGPU device", address);
  }
  const uint64_t bytes = std::min(block->second.bytes - offset, connection_.adapter.limits.storage_binding_bytes);
  return {.binding = 0, .buffer = block->second.buffer.get(), .offset = offset, .bytes = bytes / 4 * 4};
}

void Queue::upload(Address to, const void* from, size_t bytes) {
  const auto held = lock();
  // A write overtakes the commands that are not yet submitted, and those may use what the block held before.
  if (encoder_) submit();
  const GroupEntry target = locate(to);
  for (size_t done = 0; done < bytes;) {
    const char* start = static_cast<const char*>(from) + done;
    const size_t whole_words = std::min(bytes - done, transfer_bytes) / 4 * 4;
    uint32_t last_word = 0;
    if (whole_words == 0) std::memcpy(&last_word, start, bytes - done);
    const size_t piece = std::max(whole_words, sizeof(last_word));
    api_.write(queue_, target.buffer, target.offset + done, whole_words > 0 ? start : static_cast<void*>(&last_word),
               piece);
    check("copying to a WebGPU device");
    done += piece;
    uploaded_bytes_ += std::max<size_t>(piece, 4096);
    if (uploaded_bytes_ >= transfer_bytes) submit();
  }
}

void Queue::download(void* to, Address from, size_t bytes) {
  const auto held = lock();
  const GroupEntry source = locate(from);
  for (size_t done = 0; done < bytes; done += transfer_bytes) {
    read(static_cast<char*>(to) + done, source.buffer, source.offset + done, std::min(bytes - done, transfer_bytes));
  }
}

void Queue::read(void* to, Handle from, uint64_t offset, size_t bytes) {
  const size_t whole_words = round_up(bytes, 4);
  api_.copy(encoder(), from, offset, readback_.get(), 0, whole_words);
  submit();
  uint32_t status = 0;
  const auto note = [](uint32_t outcome, Text, void* data, void*) { *static_cast<uint32_t*>(data) = outcome; };
  api_.map(readback_.get(), map_read, 0, whole_words, {.function = note, .data = &status});
  api_.poll(connection_.device(), 1, nullptr);
  check("copying from a WebGPU device");
  if (status != success) throw DeviceError("copying from a WebGPU device: its memory cannot be mapped");
  std::memcpy(to, api_.mapped(readback_.get(), 0, whole_words), bytes);
  api_.unmap(readback_.get());
}

void Queue::copy(Address to, Address from, size_t bytes) {
  const auto held = lock();
  const GroupEntry source = locate(from), target = locate(to);
  api_.copy(encoder(), source.buffer, source.offset, target.buffer, target.offset, round_up(bytes, 4));
  if (++commands_ >= batch_commands) submit();
}

/// The kernel's struct Arguments: a zero, the number of the first workgroup, and the slots that are not addresses.
GroupEntry Queue::pass_arguments(std::span<const uint64_t> scalars, uint32_t first_group) {
  const size_t bytes = round_up(8 * (1 + scalars.size()), std::max(connection_.adapter.limits.uniform_alignment, 16U));
  if (8 * arguments_.size() + bytes > argument_bytes) submit();
  const size_t start = arguments_.size();
  arguments_.push_back(uint64_t{first_group} << 32);
  arguments_.insert(arguments_.end(), scalars.begin(), scalars.end());
  arguments_.resize(start + bytes / 8);
  return {.binding = 0, .buffer = argument_buffer_.get(), .offset = 8 * start, .bytes = bytes};
}

void Queue::launch(const Pipeline& pipeline, const Launch& launch) {
  if (launch.shards > INT32_MAX) support::fail<LimitError>("{} workgroups are too many for WebGPU", launch.shards);
  const auto held = lock();
  std::vector<GroupEntry> entries(1);
  for (const Address address : launch.slots.first(pipeline.buffers)) {
    entries.push_back(locate(address));
    entries.back().binding = entries.size() - 1;
  }
  const int64_t most = connection_.adapter.limits.workgroups;
  for (int64_t first = 0; first < launch.shards; first += most) {
    entries[0] = pass_arguments(launch.slots.subspan(pipeline.buffers), first);
    const GroupDescriptor descriptor{
        .layout = pipeline.layout.get(), .count = entries.size(), .entries = entries.data()};
    const Owned group(api_.create_group(connection_.device(), &descriptor), api_.release_group);
    check("binding a kernel's buffers");
    api_.set_pipeline(pass(), pipeline.pipeline.get());
    api_.set_group(pass(), 0, group.get(), 0, nullptr);
    api_.dispatch(pass(), std::min(launch.shards - first, most), 1, 1);
    if (++commands_ >= batch_commands) submit();
  }
}

void Queue::synchronize() {
  const auto held = lock();
  wait();
}

void Queue::stamp(Handle queries, uint32_t number) {
  const Timestamps timestamps{queries, number};
  const PassDescriptor descriptor{.timestamps = &timestamps};
  pass_.reset(api_.begin_pass(encoder(), &descriptor));
}

double Queue::time(const std::function<void()>& work) {
  std::array<uint64_t, 2> ticks{};
  auto held = lock();
  if (encoder_) submit();
  const QuerySetDescriptor descriptor{.count = ticks.size()};
  const Owned queries(api_.create_queries(connection_.device(), &descriptor), api_.release_queries);
  const Owned results = new_buffer(query_results | copy_from, sizeof(ticks));
  check("timing on a WebGPU device");
  stamp(queries.get(), 0);
  held.unlock();
  work();
  held = lock();
  stamp(queries.get(), 1);
  api_.resolve(encoder(), queries.get(), 0, ticks.size(), results.get(), 0);
  read(ticks.data(), results.get(), 0, sizeof(ticks));
  return static_cast<double>(ticks[1] - ticks[0]) * api_.nanoseconds_per_tick(queue_) * 1e-9;
}

Handle Queue::encoder() {
  if (pass_) api_.end_pass(std::exchange(pass_, {nullptr, api_.release_pass}).get());
  if (!encoder_) encoder_.reset(api_.create_encoder(connection_.device(), nullptr));
  return encoder_.get();
}

Handle Queue::pass() {
  if (!pass_) pass_.reset(api_.begin_pass(encoder(), nullptr));
  return pass_.get();
}

void Queue::submit() {
  const Owned commands(api_.finish(encoder(), nullptr), api_.release_commands);
  encoder_.reset();
  if (!arguments_.empty()) api_.write(queue_, argument_buffer_.get(), 0, arguments_.data(), 8 * arguments_.size());
  arguments_.clear();
  commands_ = uploaded_bytes_ = 0;
  check("recording for a WebGPU device");  // wgpu ends the process if it is given a faulty batch
  Handle device = connection_.device(), batch = commands.get();
  in_flight_.push_back(api_.submit(queue_, 1, &batch));
  // A software driver compiles on threads of its own, which must not be at work when the process exits.
  const size_t allowed = connection_.adapter.type == software_adapter ? 0 : most_batches_in_flight;
  for (; in_flight_.size() > allowed; in_flight_.pop_front()) api_.poll(device, 1, &in_flight_.front());
}

void Queue::wait() {
  if (encoder_ || uploaded_bytes_ > 0) submit();
  api_.poll(connection_.device(), 1, nullptr);
  in_flight_.clear();
}

}  // namespace mind::device::webgpu
