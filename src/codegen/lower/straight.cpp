// Passes for GPU kernels that unrolling has left without a loop.
#include <algorithm>

#include "codegen/lower/passes.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/polynomial.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"

namespace mind::codegen {
namespace {

using namespace uop;

/// For loads in flight: half of a processor's registers, and of one thread's.
constexpr int64_t early_bytes_of_a_workgroup = 128 << 10, early_bytes_of_a_thread = 512;

bool is_straight(const UOp& kernel, const Target& target) {
  return target.has_workgroups() && !target.only_words && !kernel.contains(Op::Loop) && !kernel.contains(Op::If) &&
         !kernel.contains(Op::Machine);
}

bool is_block(const UOp& place) { return place.as<Position>().kind == Position::block; }

/// The tests that only some of the stores to a run of addresses make, because the end of an axis may cut the run.
UOps tests_of_tails(const UOp& kernel) {
  const auto run_of = [](const UOp& store) {
    const Polynomial address(store[1]);
    return tuple({store[0], (address - address.constant()).node()});
  };
  const UOps stores = find_all(kernel, Op::Store);
  UOpMap<std::vector<UOps>> masks;
  for (const UOp& store : stores) masks[run_of(store)].push_back(conjuncts(store[3]));
  UOps tests;
  for (const UOp& store : stores) {
    for (const UOp& test : conjuncts(store[3])) {
      const auto has_it = [&](const UOps& others) { return std::ranges::count(others, test) > 0; };
      const bool of_indices = test.is(Op::Less) && test[0].dtype() == index_type && !test.contains(Op::Load);
      if (of_indices && !has_it(tests) && !std::ranges::all_of(masks.at(run_of(store)), has_it)) tests.push_back(test);
    }
  }
  return tests;
}

}  // namespace

UOp load_early(const UOp& kernel, const Target& target) {
  if (!is_straight(kernel, target)) return kernel;
  const auto is_aliased = [](const UOp& buffer) { return buffer.as<Binding>().aliased; };
  if (!kernel.contains(Op::Barrier) && std::ranges::none_of(find_all(kernel, Op::Buffer), is_aliased)) return kernel;
  int64_t threads = 1;
  for (const UOp& place : find_all(kernel, Op::Place)) threads *= is_block(place) ? 1 : place.bounds().max + 1;
  int64_t room = std::min(early_bytes_of_a_workgroup / threads, early_bytes_of_a_thread);
  UOps steps;
  for (const UOp& load : find_all(kernel, Op::Load)) {
    // What all workgroups read comes from the cache, and is not worth its registers.
    if (!load[0].is(Op::Buffer) || load.contains(Op::After) || load.contains(Op::Shuffle) ||
        std::ranges::none_of(find_all(load[1], Op::Place), is_block)) {
      continue;
    }
    room -= size_of(load.dtype());
    if (room >= 0) steps.push_back(load);
  }
  steps.push_back(kernel);
  return simplify(group(steps));
}

UOp separate_tails(const UOp& kernel, const Target& target) {
  if (!is_straight(kernel, target) || kernel.contains(Op::Shuffle) || kernel.contains(Op::After)) return kernel;
  UOp whole = boolean(true);
  UOpMap<UOp> passed;
  for (const UOp& test : tests_of_tails(kernel)) whole = whole & test, passed[test] = boolean(true);
  return passed.empty() ? kernel : simplify(group({make(Op::If, {whole, substitute(kernel, passed), kernel})}));
}

}  // namespace mind::codegen
