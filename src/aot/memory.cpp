#include "aot/memory.h"

#include <algorithm>
#include <cstring>

#include "aot/templates/checksum.h"
#include "mind/memory.h"
#include "uop/build.h"
#include "uop/simplify.h"
#include "uop/tensors.h"

namespace mind::aot {
namespace {

using namespace uop;
using detail::Origin;

/// The rest of its 256 bytes are zeros. templates/steps.c reads it.
struct FileHeader {
  std::array<char, 8> magic = {'M', 'I', 'N', 'D', 'W', 'G', 'T', 'S'};
  uint64_t version = 1, build_low, build_high, bytes, checksum;
};
constexpr int64_t header_bytes = aligned(sizeof(FileHeader));

}  // namespace

Memory::Memory(const detail::TracedProgram& traced, const schedule::Schedule& schedule)
    : arena_bytes(std::max(schedule.arena_bytes, aligned(1))),
      state_bytes(aligned(sizeof(int64_t))),
      recording_(traced.recording),
      file_(header_bytes, '\0') {
  std::vector<Tensor> captured;
  size_t bytes = header_bytes;
  for (const auto [kind, position] : recording_.inputs) {
    if (kind != Origin::capture && kind != Origin::constant) continue;
    const Tensor& tensor = captured.emplace_back(detail::Access::tensor(recording_.tensors[position]));
    bytes += aligned(tensor.numel() * size_of(tensor.dtype()) + 1);
  }
  realize(captured);
  file_.reserve(bytes + aligned(1));
  for (const Origin origin : recording_.inputs) inputs_.push_back(place_input(origin));
  for (const auto [kind, position] : recording_.numbers) {
    numbers_.push_back(kind == Origin::seed ? Place{Place::seed}
                       : kind == Origin::draw
                           ? Place{Place::draw}
                           : Place{Place::zero, *detail::cell_of(recording_.tensors[position]->value).number});
  }
  place_outputs(schedule, traced.input_shapes.size());
}

Place Memory::store(std::span<const std::byte> bytes) {
  const Place place{Place::weights, file_.size()};
  file_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  file_.resize(place.offset + aligned(std::max<int64_t>(std::ssize(bytes), 1)));
  return place;
}

Place Memory::place_input(Origin origin) {
  if (origin.kind == Origin::argument) return {Place::tensor, 0, origin.position};
  if (origin.kind == Origin::fault_flag) return store({});  // each run starts with it clear
  const std::vector<std::byte> bytes = to_bytes(detail::Access::tensor(recording_.tensors[origin.position]));
  const Place stored = store(bytes);
  if (std::ranges::count(recording_.outputs, origin, &detail::Recording::Output::target) == 0) return stored;
  return on_open.emplace_back(Copy{state_of(origin), stored, index(std::ssize(bytes))}).to;
}

Place Memory::state_of(Origin origin) {
  if (origin.kind == Origin::argument) {
    throw TraceError("a program that is built ahead of time cannot assign its inputs; return the new value instead");
  }
  checks_indices |= origin.kind == Origin::fault_flag;
  if (origin.kind == Origin::fault_flag) return {Place::state};
  const auto [entry, fresh] = states_.try_emplace(origin.position, Place{Place::state, uint64_t(state_bytes)});
  const Tensor tensor = detail::Access::tensor(recording_.tensors[origin.position]);
  if (fresh) state_bytes += aligned(std::max<int64_t>(tensor.numel() * size_of(tensor.dtype()), 1));
  return entry->second;
}

Place Memory::take_from_arena(const UOp& bytes) {
  const int64_t end = arena_bytes + aligned(std::max<int64_t>(bytes.bounds().max, 1));
  return {Place::arena, static_cast<uint64_t>(std::exchange(arena_bytes, end))};
}

void Memory::place_outputs(const schedule::Schedule& schedule, size_t argument_count) {
  std::map<int, Place> homes;
  for (int input = 0; input < std::ssize(inputs_); ++input) homes.emplace(input, inputs_[input]);
  std::vector<Copy> assignments;
  for (size_t i = 0; i < schedule.outputs.size(); ++i) {
    const int id = schedule.outputs[i];
    const schedule::Array& array = schedule.arrays[id];
    const std::optional<Origin>& target = recording_.outputs[i].target;
    const UOp bytes = simplify(elements_of(recording_.request.outputs[i]) * size_of(array.dtype));
    const Place wanted = target ? state_of(*target) : Place{Place::tensor, 0, argument_count + i};
    if (!homes.contains(id)) {
      // Until the run ends, the old value of what is assigned may still be read.
      const bool waits = target && target->kind != Origin::fault_flag;
      homes.emplace(id, array.donor ? inputs_[*array.donor] : waits ? take_from_arena(bytes) : wanted);
    }
    Place from = outputs_.emplace_back(homes.at(id));
    if (from == wanted) continue;
    // Two tensors may be assigned each other's values.
    if (target && from.base == Place::state)
      from = after_run.emplace_back(Copy{take_from_arena(bytes), from, bytes}).to;
    (target ? assignments : after_run).push_back({wanted, from, bytes});
  }
  after_run.insert(after_run.end(), assignments.begin(), assignments.end());
}

Place Memory::place_of(exec::Argument argument) const {
  using exec::Argument;
  switch (argument.kind) {
    case Argument::arena: return {Place::arena, argument.value};
    case Argument::kept: return {Place::packed, argument.value};
    case Argument::input: return inputs_[argument.value];
    case Argument::output: return outputs_[argument.value];
    case Argument::number: return numbers_[argument.value];
    case Argument::constant: return {Place::zero, argument.value};
    default: return {Place::extent, 0, argument.value};
  }
}

std::string Memory::take_file(const support::Digest& build) {
  const FileHeader header{.build_low = build.low,
                          .build_high = build.high,
                          .bytes = file_.size(),
                          .checksum = checksum(file_.data() + header_bytes, file_.size() - header_bytes)};
  std::memcpy(file_.data(), &header, sizeof header);
  return std::move(file_);
}

}  // namespace mind::aot
