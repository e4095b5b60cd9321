#include "codegen/gpu_model.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <unordered_map>

#include "uop/build.h"
#include "uop/evaluate.h"
#include "uop/print.h"

namespace mind::property {
namespace {

using namespace uop;
using codegen::Block;
using codegen::Instruction;

constexpr int subgroup_size = 32;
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
      case Op::Scratch: return;
      case Op::Loop: return loop(instruction, active);
      case Op::Load:
      case Op::Store: return access(instruction, active);
      case Op::Shuffle: return shuffle(instruction, active);
      case Op::Barrier:
        ++phase_;
        return require(std::ssize(active) == count_, "only some threads reach a barrier", instruction);
      case Op::Get: result = words(operands[0]->blocks[0].arguments[slot_of(node) + 1].get()); return;
      case Op::Extract: std::copy_n(&words(operands[0])[slot_of(node) * count_], count_, result.begin()); return;
      case Op::Stack:
        for (int lane = 0; lane < node.lanes(); ++lane)
          std::ranges::copy(words(operands[lane]), &result[lane * count_]);
        return;
      default:
        if (!operands.empty()) return compute(instruction, active);
        for (const int thread : active) result[thread] = leaf(node, thread);
    }
  }

  Bits leaf(const UOp& node, int thread) const {
    if (node.is(Op::Const)) return node.as<Literal>().bits;
    if (node.is(Op::Number)) return launch_.numbers[slot_of(node)];
    if (node.is(Op::Symbol)) return evaluate(node, launch_.symbols);
    const Position::Kind kind = node.as<Position>().kind;
    const int width = program_.workgroup[0];
    return kind == Position::block ? block_ : kind == Position::thread_x ? thread % width : thread / width;
  }

  void compute(const Instruction& instruction, const Threads& active) {
    const UOp& node = instruction.node;
    UOps formals;
    std::vector<const Bits*> operands;
    for (const Instruction* source : instruction.operands) {
      formals.push_back(operand(source->node.type(), static_cast<int>(formals.size())));
      operands.push_back(words(source).data());
    }
    const UOp function = node.is(Op::Call) ? node[0][0] : node.with(formals);
    Evaluator& evaluator = evaluators_.try_emplace(function, UOps{function}).first->second;
    Words& result = words(&instruction);
    std::array<Bits, 3> inputs{};
    for (const int thread : active) {
      for (size_t i = 0; i < operands.size(); ++i) inputs.at(i) = operands[i][thread];
      result[thread] = evaluator(inputs)[0];
    }
  }

  void shuffle(const Instruction& instruction, const Threads& active) {
    const Words &values = words(instruction.operands[0]), &lanes = words(instruction.operands[1]);
    Words& result = words(&instruction);
    for (int i = 0; i < std::ssize(active); ++i) {
      const int thread = active[i], first = thread - thread % subgroup_size;
      const bool whole = active.size() % subgroup_size == 0 && active[i - i % subgroup_size] == first;
      require(whole, "only part of a subgroup reaches a shuffle", instruction);
      result[thread] = values[first + lanes[thread] % subgroup_size];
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
        for (const int thread : active) carried[thread] = next[i][thread];
      }
      for (const int thread : active) ++counter[thread];
    }
  }

  void access(const Instruction& instruction, const Threads& active) {
    const UOp& memory = instruction.operands[0]->node;
    const bool writes = instruction.node.is(Op::Store);
    Words& elements = memory.is(Op::Buffer) ? *launch_.buffers[memory.as<Binding>().slot] : scratch_.at(memory);
    Words& data = words(writes ? instruction.operands[2] : &instruction);
    const Words &addresses = words(instruction.operands[1]), &mask = words(instruction.operands.back());
    std::vector<History>& history = history_.try_emplace(memory, elements.size()).first->second;
    const size_t lanes = data.size() / count_, size = elements.size() / (is_private(memory) ? count_ : 1);
    if (!writes) std::ranges::fill(data, 0);
    for (const int thread : active) {
      if (mask[thread] == 0) continue;
      require(addresses[thread] < size && addresses[thread] + lanes <= size, "an access strays", instruction);
      require(addresses[thread] % lanes == 0, "an access is not aligned", instruction);
      for (size_t lane = 0; lane < lanes; ++lane) {
        const size_t at = addresses[thread] + lane + (size < elements.size() ? thread * size : 0);
        require(record(history[at], thread, writes), "threads race", instruction);
        Bits& word = data[lane * count_ + thread];
        (writes ? elements[at] : word) = writes ? word : elements[at];
      }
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
  UOpMap<std::vector<History>> history_;
  UOpMap<Evaluator> evaluators_;
};

}  // namespace

void run_on_model(const codegen::Program& program, const Launch& launch) { Model(program, launch).run(); }

}  // namespace mind::property
