#include <algorithm>
#include <map>

#include "mind/inspect.h"
#include "support/format.h"

namespace mind {
namespace {

using Computation = ExecutionTrace::Computation;
using Values = std::vector<ExecutionTrace::Value>;
using support::text;

bool are_equal(const ExecutionTrace::Value& a, const ExecutionTrace::Value& b) {
  return a.dtype == b.dtype && a.shape == b.shape && a.hash == b.hash;
}

/// `the input 'x' differs`
std::optional<std::string> describe_unequal(const char* kind, const Values& first, const Values& second) {
  const auto [a, b] = std::ranges::mismatch(first, second, are_equal);
  if (a == first.end() && b == second.end()) return {};
  return text("the {} '{}' differs", kind, (a != first.end() ? a : b)->name);
}

/// Of one graph, which may be cut into other kernels.
std::optional<size_t> first_with_another_value(const Computation& first, const Computation& second) {
  std::multimap<std::string_view, const ExecutionTrace::Value*> others;
  for (const ExecutionTrace::Kernel& kernel : second.kernels) {
    for (const ExecutionTrace::Value& result : kernel.results) others.emplace(result.node, &result);
  }
  const auto differs = [&](const ExecutionTrace::Value& result) {
    const auto [begin, end] = others.equal_range(result.node);
    return begin != end &&
           std::none_of(begin, end, [&](const auto& other) { return are_equal(result, *other.second); });
  };
  for (size_t i = 0; i < first.kernels.size(); ++i) {
    if (std::ranges::any_of(first.kernels[i].results, differs)) return i;
  }
  return {};
}

std::optional<size_t> first_unlike_its_peer(const Computation& first, const Computation& second) {
  for (size_t i = 0; i < first.kernels.size(); ++i) {
    if (i == second.kernels.size() ||
        !std::ranges::equal(first.kernels[i].results, second.kernels[i].results, are_equal))
      return i;
  }
  return {};
}

std::string describe_kernel(const ExecutionTrace::Kernel& kernel, size_t position) {
  const std::string origin =
      support::join(kernel.modules) + (kernel.modules.empty() ? "" : ": ") + support::join(kernel.operations);
  return text("kernel {}, {}{}, is the first to differ", position, kernel.name,
              origin.empty() ? "" : " (" + origin + ")");
}

std::optional<TraceDifference> compare_computations(const Computation& first, const Computation& second,
                                                    size_t position) {
  const bool is_one_graph = first.graph == second.graph;
  const std::optional<size_t> kernel =
      is_one_graph ? first_with_another_value(first, second) : first_unlike_its_peer(first, second);
  std::vector<std::string> findings;
  if (kernel) findings.push_back(describe_kernel(first.kernels[*kernel], *kernel));
  if (!is_one_graph) findings.emplace_back("the graphs differ");
  if (const auto input = describe_unequal("input", first.inputs, second.inputs)) findings.push_back(*input);
  if (const auto output = describe_unequal("output", first.outputs, second.outputs); output && !kernel)
    findings.push_back(*output);
  if (findings.empty()) return {};
  return TraceDifference{position, kernel, text("in computation {}, {}", position, support::join(findings, "; "))};
}

}  // namespace

std::optional<TraceDifference> first_difference(const ExecutionTrace& first, const ExecutionTrace& second) {
  const size_t ours = first.computations.size(), theirs = second.computations.size(), common = std::min(ours, theirs);
  for (size_t i = 0; i < common; ++i) {
    if (auto difference = compare_computations(first.computations[i], second.computations[i], i)) return difference;
  }
  if (ours == theirs) return {};
  return TraceDifference{
      common, {}, text("the traces agree as far as both go, but have {} and {} computations", ours, theirs)};
}

}  // namespace mind
