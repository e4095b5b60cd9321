#include <algorithm>
#include <numeric>

#include "codegen/lower/passes.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/polynomial.h"
#include "uop/rewrite.h"

namespace mind::codegen {
namespace {

using namespace uop;

/// Runs of accesses that differ only in consecutive addresses, the first of them aligned to the run's length.
std::vector<UOps> find_runs(const UOps& accesses, int access_bytes) {
  const auto key = [](const UOp& access, int64_t offset) {
    return tuple({access[0], (Polynomial(access[1]) + offset).node(), access.sources().back()});
  };
  UOpMap<UOp> unclaimed;
  for (const UOp& access : accesses) unclaimed[key(access, 0)] = access;
  std::vector<UOps> runs;
  for (int bytes = access_bytes; bytes >= 8; bytes /= 2) {
    for (const UOp& first : accesses) {
      const int size = size_of(first[0].dtype()), length = bytes / size;
      if (size < 4 || length < 2 || is_in_registers(first[0]) || !is_multiple(first[1], length)) continue;
      UOps run;
      while (std::ssize(run) < length && unclaimed.contains(key(first, std::ssize(run)))) {
        run.push_back(unclaimed[key(first, std::ssize(run))]);
      }
      if (std::ssize(run) < length) continue;
      for (const UOp& access : run) unclaimed.erase(key(access, 0));
      runs.push_back(run);
    }
  }
  return runs;
}

UOp coalesce_loads(const UOp& kernel, int access_bytes) {
  UOpMap<std::pair<int, int>> places;  // lane, and lanes
  for (const UOps& run : find_runs(find_all(kernel, Op::Load), access_bytes)) {
    for (int lane = 0; lane < std::ssize(run); ++lane) places[run[lane]] = {lane, static_cast<int>(run.size())};
  }
  return transform(kernel, [&](const UOp& node, UOps sources) {
    const auto place = places.find(node);
    if (place == places.end()) return node.with(std::move(sources));
    const auto [lane, lanes] = place->second;
    return extract(load(sources[0], (Polynomial(sources[1]) - lane).node(), sources[2], lanes), lane);
  });
}

/// A wide store takes the place of the last of its parts. Memory that is `reread` keeps the order of its stores.
UOp coalesce_stores(UOps steps, const UOpSet& reread, int access_bytes) {
  UOps stores = steps;
  std::erase_if(stores, [&](const UOp& step) { return !step.is(Op::Store) || reread.contains(step[0]); });
  for (const UOps& run : find_runs(stores, access_bytes)) {
    UOps values;
    for (const UOp& part : run) values.push_back(part[2]);
    const auto in_run = [&](const UOp& step) { return std::ranges::count(run, step) > 0; };
    *std::find_if(steps.rbegin(), steps.rend(), in_run) =
        store(run[0][0], run[0][1], make(Op::Stack, values), run[0][3]);
    std::erase_if(steps, in_run);
  }
  return group(steps);
}

UOp in_pieces(const UOp& access, int lanes, int width) {
  UOps results;
  for (int first = 0; first < lanes; first += width) {
    const UOp address = first == 0 ? access[1] : access[1] + first;
    if (access.is(Op::Store)) {
      results.push_back(store(access[0], address, stack(lanes_of(access[2], first, width)), access[3]));
    } else {
      std::ranges::copy(lanes_of(load(access[0], address, access[2], width), 0, width), std::back_inserter(results));
    }
  }
  return access.is(Op::Store) ? group(results) : stack(results);
}

}  // namespace

UOp coalesce(const UOp& kernel, const Target& target) {
  if (target.vector_bytes > 0) return kernel;
  UOpSet reread;
  for (const UOp& version : find_all(kernel, Op::After)) {
    if (version[0].is(Op::Buffer)) reread.insert(version[0]);
  }
  return transform(coalesce_loads(kernel, target.access_bytes), [&](const UOp& node, UOps sources) {
    return node.is(Op::Group) ? coalesce_stores(std::move(sources), reread, target.access_bytes)
                              : node.with(std::move(sources));
  });
}

UOp equalize_widths(const UOp& kernel, const Target& target) {
  if (!target.only_words) return kernel;
  const auto is_access = [](const UOp& node) { return node.is(Op::Load) || node.is(Op::Store); };
  const auto width_of = [](const UOp& access) { return (access.is(Op::Load) ? access : access[2]).lanes(); };
  UOpMap<int> widths;
  for (const UOp& node : topological_order(kernel)) {
    if (is_access(node)) widths[storage_of(node[0])] = std::gcd(widths[storage_of(node[0])], width_of(node));
  }
  return transform(kernel, [&](const UOp& node, UOps sources) {
    if (node.is(Op::Extract)) return extract(sources[0], slot_of(node));
    const int width = is_access(node) ? widths.at(storage_of(node[0])) : 0;
    const UOp rebuilt = node.with(std::move(sources));
    return width > 0 && width < width_of(node) ? in_pieces(rebuilt, width_of(node), width) : rebuilt;
  });
}

}  // namespace mind::codegen
