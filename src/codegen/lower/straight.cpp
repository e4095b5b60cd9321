// Passes for the straight-line code that unrolling leaves in GPU kernels.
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

/// Each takes a register.
constexpr size_t most_early_loads = 32;

bool is_straight(const UOp& kernel, const Target& target) {
  return target.has_workgroups() && !target.only_words && !kernel.contains(Op::Loop) && !kernel.contains(Op::If) &&
         !kernel.contains(Op::Machine);
}

/// In a row of branches, no condition has to wait for memory that an earlier one could have waited for too.
UOp test_before_branching(const UOp& node, UOps sources) {
  const auto is_branch = [](const UOp& step) { return step.is(Op::If) && !step[0].contains(Op::After); };
  if (!node.is(Op::Group) || !std::ranges::all_of(sources, is_branch)) return node.with(std::move(sources));
  UOps steps;
  for (const UOp& branch : sources) steps.push_back(branch[0]);
  steps.insert(steps.end(), sources.begin(), sources.end());
  return group(steps);
}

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
  if (!target.has_workgroups() || kernel.contains(Op::Machine)) return kernel;
  if (kernel.contains(Op::If)) return transform(kernel, test_before_branching);
  const auto is_aliased = [](const UOp& buffer) { return buffer.as<Binding>().aliased; };
  if (!is_straight(kernel, target) || std::ranges::none_of(find_all(kernel, Op::Buffer), is_aliased)) return kernel;
  UOps steps = find_all(kernel, Op::Load);
  std::erase_if(steps, [](const UOp& load) { return load.contains(Op::After) || load.contains(Op::Shuffle); });
  steps.resize(std::min(steps.size(), most_early_loads));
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
