#include "codegen/model.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <unordered_map>

#include "codegen/chain.h"
#include "uop/build.h"
#include "uop/evaluate.h"
#include "uop/loops.h"
#include "uop/print.h"
#include "uop/rewrite.h"

namespace mind::property {
namespace {

using namespace uop;
using codegen::Block;
using codegen::Instruction;

constexpr Bits never_written = 0x4142434445464748;

/// A word for each thread, and then again for each further lane.
using Words = std::vector<Bits>;
/// In ascending order.
using Threads = std::vector<int>;

/// The last access of one kind to an element.
struct Touch {
  static constexpr int nobody = -1, several = -2;
  int64_t block = 0, phase = 0;
  int thread = nobody;
};
struct History {
  Touch read, write;
};

void require(bool holds, const char* fault, const Instruction& at) {
  if (holds) return;
  const std::string listing = to_string(at.node);
  throw std::runtime_error(fault + (":\n" + listing.substr(listing.size() - std::min<size_t>(listing.size(), 1500))));
}

/// What an instruction that converts halves computes.
UOp conversion_of(const Intrinsic& form, const UOps& operands) {
  if (form.kind == Intrinsic::widen_half) return cast(bitcast(cast(operands[0], u16), f16), f32);
  if (form.kind != Intrinsic::round_pair) throw std::runtime_error("the model lacks an instruction");
  const auto bits = [&](const UOp& single) { return cast(bitcast(cast(single, form.dtype), u16), u32); };
  return bits(operands[0]) | bits(operands[1]) << 16;
}

/// An elementwise node, a Machine or a Call, in terms of scalar Operands.
UOp one_lane_of(const UOp& node) {
  if (node.is(Op::Call)) {
    return transform(node[0][0], [](const UOp& part, UOps sources) {
      if (part.is(Op::Operand)) return operand(part.dtype(), slot_of(part));
      return part.is(Op::Splat) ? sources[0] : part.with(std::move(sources));
    });
  }
  UOps formals;
  for (const UOp& source : node.sources()) formals.push_back(operand(source.dtype(), static_cast<int>(formals.size())));
  return node.is(Op::Machine) ? conversion_of(node.as<Intrinsic>(), formals) : node.with(formals);
}

/// A function on pairs of words is not.
bool is_lanewise(const UOp& function) {
  return std::ranges::none_of(function.sources(), [](const UOp& value) { return value.type() == Type(u32, 2); });
}

/// A workgroup's threads run in step. Races are found from the history of each element, not from their effects.
class Model {
 public:
  Model(const codegen::Program& program, const Launch& launch)
      : program_(program), launch_(launch), count_(program.workgroup[0] * program.workgroup[1]) {}

  void run() {
    Threads all;
    while (std::ssize(all) < count_) all.push_back(static_cast<int>(all.size()));
    for (block_ = 0; block_ < launch_.blocks; ++block_) {
      for (const auto& [scratch, offset] : program_.scratch) {
        const Allocation& allocation = scratch.as<Allocation>();
        const int64_t size = allocation.elements * allocation.slots * (is_private(scratch) ? count_ : 1);
        scratch_[scratch].assign(size, never_written);
        history_.erase(scratch);
      }
      run(program_.body, all);
    }
  }

 private:
  static bool is_private(const UOp& memory) {
    return memory.is(Op::Scratch) && memory.as<Allocation>().space == Space::thread;
  }

  Words& words(const Instruction* instruction) {
    Words& held = values_[instruction];
    if (held.empty()) held.resize(static_cast<size_t>(count_) * instruction->node.lanes());
    return held;
  }

  void run(const Block& block, const Threads& active) {
    for (const auto& instruction : block.body) run(*instruction, active);
  }

  void run(const Instruction& instruction, const Threads& active) {
    const UOp& node = instruction.node;
    Words& result = words(&instruction);
    const auto& operands = instruction.operands;
    switch (node.op()) {
      case Op::Buffer:
      case Op::Scratch:
      case Op::Words:
      case Op::Prefetch: return;
      case Op::Offset: result = {words(operands[0])[0] + words(operands[1])[0]}; return;
      case Op::Loop: return loop(instruction, active);
      case Op::If: return branch(instruction, active);
      case Op::Load: return access(instruction, active);
      case Op::Store: return node[3].dtype() == u32 ? store_bits(instruction, active) : access(instruction, active);
      case Op::Machine: return compute(instruction, active);
      case Op::Shuffle: return shuffle(instruction, active);
      case Op::Barrier:
        ++phase_;
        return require(std::ssize(active) == count_, "only some threads reach a barrier", instruction);
      case Op::Get: result = words(operands[0]->blocks[0].arguments[slot_of(node) + 1].get()); return;
      default: break;
    }
    if (node.is(Op::Call) && !is_lanewise(node[0])) return call(instruction, active);
    if (is_elementwise(node.op()) || node.is(Op::Call)) return compute(instruction, active);
    for (int lane = 0; lane < node.lanes(); ++lane) {
      for (const int thread : active) result[lane * count_ + thread] = pick(instruction, lane, thread);
    }
  }

  /// A lane of a leaf, or of a node that only moves lanes about.
  Bits pick(const Instruction& instruction, int lane, int thread) {
    const UOp& node = instruction.node;
    const auto from = [&](int source, int at) { return words(instruction.operands[source])[at * count_ + thread]; };
    switch (node.op()) {
      case Op::Const: return node.as<Literal>().bits;
      case Op::Number: return read_element(&launch_.numbers[slot_of(node)], node.dtype(), lane);
      case Op::Symbol: return read_element(&launch_.symbols[node.as<Variable>().slot], node.dtype(), lane);
      case Op::Lanes: return lane;
      case Op::Splat: return from(0, 0);
      case Op::Stack: return from(lane, 0);
      case Op::Extract: return from(0, slot_of(node));
      case Op::Swap: {
        const int picked = node.as<Permutation>().axes[lane];
        return from(picked / node[0].lanes(), picked % node[0].lanes());
      }
      default: require(node.is(Op::Place), "the model lacks an operation", instruction);
    }
    switch (node.as<Position>().kind) {
      case Position::core_count: return launch_.blocks;
      case Position::thread_x: return thread % program_.workgroup[0];
      case Position::thread_y: return thread / program_.workgroup[0];
      default: return block_;
    }
  }

  void compute(const Instruction& instruction, const Threads& active) {
    auto found = evaluators_.find(&instruction);
    if (found == evaluators_.end())
      found = evaluators_.emplace(&instruction, UOps{one_lane_of(instruction.node)}).first;
    std::array<const Bits*, 3> operands{};
    std::array<Bits, 3> inputs{};
    const size_t count = instruction.operands.size();
    for (size_t i = 0; i < count; ++i) operands.at(i) = words(instruction.operands[i]).data();
    const bool needs_naturals = launch_.only_words && instruction.node.is(Op::Rem);
    Words& result = words(&instruction);
    for (size_t start = 0; start < result.size(); start += count_) {
      for (const int thread : active) {
        for (size_t i = 0; i < count; ++i) inputs[i] = operands[i][start + thread];
        require(!needs_naturals || int64_t(inputs[0] | inputs[1]) >= 0, "a remainder has a negative operand",
                instruction);
        result[start + thread] = found->second(inputs)[0];
      }
    }
  }

  void call(const Instruction& instruction, const Threads& active) {
    const Block& block = std::ranges::find(program_.functions, instruction.node[0], &codegen::Function::node)->block;
    for (size_t i = 0; i < block.arguments.size(); ++i)
      words(block.arguments[i].get()) = words(instruction.operands[i]);
    run(block, active);
    words(&instruction) = words(block.results[0]);
  }

  /// Only vectors branch for a value, and they have one thread.
  void branch(const Instruction& instruction, const Threads& active) {
    std::array<Threads, 2> taking;
    for (const int thread : active) taking.at(words(instruction.operands[0])[thread] != 0 ? 0 : 1).push_back(thread);
    for (size_t side = 0; side < taking.size(); ++side) {
      const Block& block = instruction.blocks[side];
      if (taking.at(side).empty()) continue;
      run(block, taking.at(side));
      if (block.results.empty()) continue;
      require(count_ == 1, "the model lacks values from divergent branches", instruction);
      words(&instruction) = words(block.results[0]);
    }
  }

  void shuffle(const Instruction& instruction, const Threads& active) {
    const Words &values = words(instruction.operands[0]), &lanes = words(instruction.operands[1]);
    Words& result = words(&instruction);
    for (const int thread : active) {
      const int first = thread - thread % launch_.subgroup_size, end = std::min(first + launch_.subgroup_size, count_);
      const bool whole = std::ranges::lower_bound(active, end) - std::ranges::lower_bound(active, first) == end - first;
      require(whole, "only part of a subgroup reaches a shuffle", instruction);
      require(lanes[thread] < static_cast<Bits>(end - first), "a shuffle strays", instruction);
      result[thread] = values[first + lanes[thread]];
    }
  }

  void loop(const Instruction& instruction, Threads active) {
    const Block& block = instruction.blocks[0];
    for (size_t i = 0; i < block.arguments.size(); ++i) {
      words(block.arguments[i].get()) = words(instruction.operands[i == 0 ? 0 : i + 1]);
    }
    Words &counter = words(block.arguments[0].get()), &stop = words(instruction.operands[1]);
    const auto is_done = [&](int thread) { return int64_t(counter[thread]) >= int64_t(stop[thread]); };
    for (std::erase_if(active, is_done); !active.empty(); std::erase_if(active, is_done)) {
      run(block, active);
      std::vector<Words> next;
      for (const Instruction* result : block.results) next.push_back(words(result));
      for (size_t i = 0; i < next.size(); ++i) {
        Words& carried = words(block.arguments[i + 1].get());
        for (size_t start = 0; start < carried.size(); start += count_) {
          for (const int thread : active) carried[start + thread] = next[i][start + thread];
        }
      }
      for (const int thread : active) ++counter[thread];
    }
  }

  void access(const Instruction& instruction, const Threads& active) {
    const UOp& memory = storage_of(instruction.node[0]);
    const Bits start = words(instruction.operands[0])[0];
    const bool writes = instruction.node.is(Op::Store);
    Words& elements = memory.is(Op::Buffer) ? *launch_.buffers[memory.as<Binding>().slot] : scratch_.at(memory);
    Words& data = words(writes ? instruction.operands[2] : &instruction);
    const Words &addresses = words(instruction.operands[1]), &mask = words(instruction.operands.back());
    std::vector<History>& history = history_.try_emplace(memory, elements.size()).first->second;
    const size_t lanes = data.size() / count_, size = elements.size() / (is_private(memory) ? count_ : 1);
    const size_t parts = size_of(instruction.node[0].dtype()) / size_of(memory.dtype());  // several, through Words
    if (!writes) std::ranges::fill(data, 0);
    const bool gathers = addresses.size() == data.size(), masks_lanes = mask.size() == data.size();
    for (const int thread : active) {
      for (size_t lane = 0; lane < lanes; ++lane) {
        if (mask[(masks_lanes ? lane * count_ : 0) + thread] == 0) continue;
        const size_t address = start + (gathers ? addresses[lane * count_ + thread] : addresses[thread] + lane);
        require(address < size / parts, "an access strays", instruction);
        require(!launch_.needs_alignment || address % lanes == lane, "an access is not aligned", instruction);
        Bits& word = data[lane * count_ + thread];
        for (size_t part = 0; part < parts; ++part) {
          const size_t at = address * parts + part + (is_private(memory) ? thread * size : 0);
          const Bits given = parts == 1 ? word : read_element(&word, memory.dtype(), static_cast<int64_t>(part));
          // Shifted tiles overlap.
          const bool repeats = writes && history[at].write.thread != Touch::nobody && given == elements[at];
          require(repeats || record(history[at], thread, writes), "threads race", instruction);
          if (writes) {
            elements[at] = given;
          } else if (parts == 1) {
            word = elements[at];
          } else {
            write_element(&word, memory.dtype(), static_cast<int64_t>(part), elements[at]);
          }
        }
      }
    }
  }

  /// Atomic, so only stores of the same bytes race.
  void store_bits(const Instruction& instruction, const Threads& active) {
    const UOp& memory = instruction.operands[0]->node;
    Words& elements = *launch_.buffers[memory.as<Binding>().slot];
    std::vector<History>& history = byte_history_.try_emplace(memory, 4 * elements.size()).first->second;
    const auto operand = [&](size_t i, int thread) { return words(instruction.operands[i])[thread]; };
    for (const int thread : active) {
      const Bits address = operand(1, thread), bits = operand(3, thread);
      if (bits == 0) continue;
      require(address < elements.size(), "an access strays", instruction);
      for (int byte = 0; byte < 4; ++byte) {
        const bool touches = (bits >> (8 * byte) & 0xff) != 0;
        require(!touches || record(history[4 * address + byte], thread, true), "threads race", instruction);
      }
      elements[address] ^= (elements[address] ^ operand(2, thread)) & bits;
    }
  }

  /// False if nothing orders this access after an earlier one that conflicts with it.
  bool record(History& history, int thread, bool writes) const {
    const auto is_unordered = [&](const Touch& touch) {
      return touch.thread != Touch::nobody &&
             (touch.block != block_ || (touch.phase == phase_ && touch.thread != thread));
    };
    if (is_unordered(history.write) || (writes && is_unordered(history.read))) return false;
    Touch& touch = writes ? history.write : history.read;
    touch = {block_, phase_, is_unordered(touch) ? Touch::several : thread};
    return true;
  }

  const codegen::Program& program_;
  const Launch& launch_;
  int count_;
  /// A barrier ends a phase.
  int64_t block_ = 0, phase_ = 0;
  std::unordered_map<const Instruction*, Words> values_;
  UOpMap<Words> scratch_;
  UOpMap<std::vector<History>> history_, byte_history_;
  std::unordered_map<const Instruction*, Evaluator> evaluators_;
};

bool fits_a_word(const UOp& node) {
  if (node.is(Op::Load) || node.is(Op::Store)) return node[0].dtype() == u32;
  return size_of(node.dtype()) == 4 || node.dtype() == bool_ || node.dtype() > f64;
}

/// Whether it would need a NaN or a subnormal to be kept, and could do without.
bool trusts_floats(const UOp& node) {
  return (is_comparison(node.op()) || node.is(Op::Neg) || node.is(Op::Where)) && node.sources().back().dtype() == f32;
}

/// The first `count` elements of another type that the same bytes hold, with zeros after the last.
Elements reinterpreted(const Elements& elements, DType from, DType to, size_t count) {
  Elements bytes(elements.size() + 1), result(count);
  for (int64_t i = 0; i < std::ssize(elements); ++i) write_element(bytes.data(), from, i, elements[i]);
  for (int64_t i = 0; i < std::ssize(result); ++i) result[i] = read_element(bytes.data(), to, i);
  return result;
}

void run_kernel(const UOp& body, const Target& target, const exec::Optimizer& optimize, Launch launch) {
  UOp lowered;
  const auto keep = [&](std::string_view, const UOp& kernel) { lowered = kernel; };
  const codegen::Generated code = generate(body, codegen::optimize_members(body, target, optimize), target, keep);
  INFO(code.name);
  codegen::Program program = codegen::linearize(lowered);
  program.workgroup = code.workgroup;
  launch.subgroup_size = target.subgroup_size;
  launch.blocks = evaluate(code.shards, launch.symbols);
  CHECK(program.scratch_bytes[static_cast<size_t>(Space::workgroup)] <= target.workgroup_bytes);
  CHECK(code.workgroup[0] * code.workgroup[1] <= target.most_threads);
  CHECK((target.has_shuffles || find_all(lowered, Op::Shuffle).empty()));
  CHECK((!target.only_words || std::ranges::all_of(topological_order(lowered), fits_a_word)));
  CHECK((target.exact_floats || std::ranges::none_of(topological_order(lowered), trusts_floats)));
  launch.only_words = target.only_words;
  run_on_model(program, launch);
}

}  // namespace

void run_on_model(const codegen::Program& program, const Launch& launch) { Model(program, launch).run(); }

void check_on_model(const Case& test, const Target& target, const exec::Optimizer& optimize) {
  INFO(test.listing);
  const schedule::Schedule plan = schedule::schedule(test.request, target);
  std::vector<Elements> arrays;
  for (const UOp& input : test.request.inputs) {
    arrays.push_back(test.read(input, *test.arguments.inputs[arrays.size()].storage));
  }
  while (arrays.size() < plan.arrays.size()) {
    arrays.emplace_back(evaluate(plan.arrays[arrays.size()].elements, test.arguments.symbols), 0x55);
  }
  const auto length = [&](size_t array) { return evaluate(plan.arrays[array].elements, test.arguments.symbols); };
  for (size_t array = 0; target.only_words && array < arrays.size(); ++array) {
    const DType dtype = plan.arrays[array].dtype;
    arrays[array] = reinterpreted(arrays[array], dtype, u32, (length(array) * size_of(dtype) + 3) / 4);
  }
  for (const schedule::Kernel& kernel : plan.kernels) {
    Launch launch{0, target.has_workgroups(), {}, {}, {}};
    for (const UOp& symbol : kernel.symbols) launch.symbols.push_back(evaluate(symbol, test.arguments.symbols));
    for (const int array : kernel.arrays) launch.buffers.push_back(&arrays[array]);
    for (const int number : kernel.numbers) launch.numbers.push_back(test.arguments.numbers[number]);
    run_kernel(kernel.body, target, optimize, launch);
  }
  std::vector<Elements> outputs;
  for (const int array : plan.outputs) {
    const DType dtype = plan.arrays[array].dtype;
    outputs.push_back(reinterpreted(arrays[array], target.only_words ? u32 : dtype, dtype, length(array)));
  }
  test.check_against_interpreter(outputs);
}

}  // namespace mind::property
