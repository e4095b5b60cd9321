#include "schedule/slots.h"

#include <algorithm>

#include "uop/chain.h"
#include "uop/loops.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"

namespace mind::schedule {
namespace {

using namespace uop;

template <class T>
int place_among(std::vector<T>& items, const T& item) {
  const auto place = std::ranges::find(items, item) - items.begin();
  if (place == std::ssize(items)) items.push_back(item);
  return static_cast<int>(place);
}

template <class Arrays, class Numbers, class Symbols>
UOp renamed(const UOp& body, Arrays array, Numbers number, Symbols symbol) {
  return simplify(transform(body, [&](const UOp& node, UOps sources) {
    if (node.is(Op::Number)) return make(Op::Number, node.type(), {}, Slot{number(slot_of(node))});
    if (node.is(Op::Symbol) && !is_piece_index(node)) return symbol(node);
    if (!node.is(Op::Buffer)) return node.with(std::move(sources));
    Binding binding = node.as<Binding>();
    if (!is_local(node)) binding.slot = array(binding.slot);
    return make(Op::Buffer, node.type(), std::move(sources), binding);
  }));
}

}  // namespace

UOp opened(const Kernel& kernel) {
  return renamed(
      kernel.body, [&](int slot) { return kernel.arrays[slot]; }, [&](int slot) { return kernel.numbers[slot]; },
      [&](const UOp& symbol) { return kernel.symbols[symbol.as<Variable>().slot]; });
}

void close(Kernel& kernel, const UOp& body) {
  kernel.arrays.clear(), kernel.numbers.clear(), kernel.symbols.clear();
  const auto own_symbol = [&](const UOp& symbol) {
    const int slot = place_among(kernel.symbols, symbol);
    return make(Op::Symbol, {}, Variable{"n" + std::to_string(slot), slot, symbol.bounds().min, symbol.bounds().max});
  };
  kernel.body = renamed(
      body, [&](int array) { return place_among(kernel.arrays, array); },
      [&](int number) { return place_among(kernel.numbers, number); }, own_symbol);
  for (const auto& [predicate, holds] : kernel.guard) place_among(kernel.arrays, predicate);
}

int array_accessed(const UOp& access) { return storage_of(access[0]).as<Binding>().slot; }

std::vector<int> arrays_written(const Kernel& kernel) {
  std::vector<int> arrays;
  for (const UOp& buffer : find_all(kernel.body, Op::Buffer)) {
    if (buffer.as<Binding>().written && !is_local(buffer)) arrays.push_back(kernel.arrays[buffer.as<Binding>().slot]);
  }
  return arrays;
}

}  // namespace mind::schedule
