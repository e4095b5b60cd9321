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

bool is_access(const UOp& node) { return node.is(Op::Load) || node.is(Op::Store); }
int width_of(const UOp& access) { return (access.is(Op::Load) ? access : access[2]).lanes(); }

/// How many elements of the memory share one register of a wide access.
int parts_of(const UOp& memory) { return std::max(4 / size_of(memory.dtype()), 1); }

/// Runs of accesses that differ only in consecutive addresses, the first of them aligned to the run's length.
std::vector<UOps> find_runs(UOps accesses, const Target& target) {
  std::erase_if(accesses, [&](const UOp& access) {
    return width_of(access) > 1 || is_in_registers(access[0]) || (parts_of(access[0]) > 1 && !target.converts_halves);
  });
  const auto key = [](const UOp& access, int64_t offset) {
    return tuple({access[0], (Polynomial(access[1]) + offset).node(), access.sources().back()});
  };
  UOpMap<UOp> unclaimed;
  for (const UOp& access : accesses) unclaimed[key(access, 0)] = access;
  std::vector<UOps> runs;
  for (int bytes = target.access_bytes; bytes >= 4 && !unclaimed.empty(); bytes /= 2) {
    for (const UOp& first : accesses) {
      const int length = bytes / size_of(first[0].dtype());
      if (length < 2 || !is_multiple(first[1], length)) continue;
      UOps run;
      while (std::ssize(run) < length) {
        const auto next = unclaimed.find(key(first, std::ssize(run)));
        if (next == unclaimed.end()) break;
        run.push_back(next->second);
      }
      if (std::ssize(run) < length) continue;
      for (const UOp& access : run) unclaimed.erase(key(access, 0));
      runs.push_back(run);
    }
  }
  return runs;
}

/// One of the `lanes` elements from `start` on.
UOp load_in_a_run(const UOp& memory, const Polynomial& start, const UOp& mask, int lane, int lanes) {
  const int parts = parts_of(memory);
  if (parts == 1) return extract(load(memory, start.node(), mask, lanes), lane);
  const UOp words = load(make(Op::Words, {memory}), start.divided(parts).node(), mask, lanes / parts);
  return part_of_a_word(extract(words, lane / parts), lane % parts, memory.dtype());
}

UOp coalesce_loads(const UOp& kernel, const Target& target) {
  UOpMap<std::pair<int, int>> places;  // lane, and lanes
  for (const UOps& run : find_runs(find_all(kernel, Op::Load), target)) {
    for (int lane = 0; lane < std::ssize(run); ++lane) places[run[lane]] = {lane, static_cast<int>(run.size())};
  }
  return transform(kernel, [&](const UOp& node, UOps sources) {
    const auto place = places.find(node);
    if (place == places.end()) return node.with(std::move(sources));
    const auto [lane, lanes] = place->second;
    return load_in_a_run(sources[0], Polynomial(sources[1]) - lane, sources[2], lane, lanes);
  });
}

UOp join_in_a_word(std::span<const UOp> parts) {
  const DType dtype = parts[0].dtype();
  const auto is_of = [&](const UOp& word) {
    int part = 0;
    return std::ranges::all_of(parts, [&](const UOp& each) { return each == part_of_a_word(word, part++, dtype); });
  };
  const UOp& low = parts[0].is(Op::Bitcast) ? parts[0][0] : parts[0];
  if (low.is(Op::Cast) && low[0].dtype() == u32 && is_of(low[0])) return low[0];
  UOp word;
  for (int part = 0; part < std::ssize(parts); ++part) {
    const UOp bits = cast(bitcast(parts[part], unsigned_of_size(size_of(dtype))), u32);
    word = word ? word | bits << 8 * size_of(dtype) * part : bits;
  }
  return word;
}

UOp store_a_run(const UOps& run) {
  const UOp &memory = run[0][0], &start = run[0][1], &mask = run[0][3];
  const size_t parts = parts_of(memory);
  UOps values, words;
  for (const UOp& each : run) values.push_back(each[2]);
  if (parts == 1) return store(memory, start, stack(values), mask);
  for (size_t first = 0; first < values.size(); first += parts) {
    words.push_back(join_in_a_word(std::span(values).subspan(first, parts)));
  }
  return store(make(Op::Words, {memory}), Polynomial(start).divided(parts_of(memory)).node(), stack(words), mask);
}

/// A wide store takes the place of the last of its parts. Memory that is `reread` keeps the order of its stores.
UOps join_stores(UOps steps, const UOpSet& reread, const Target& target) {
  UOps stores = steps;
  std::erase_if(stores, [&](const UOp& step) { return !step.is(Op::Store) || reread.contains(step[0]); });
  for (const UOps& run : find_runs(stores, target)) {
    const auto in_run = [&](const UOp& step) { return std::ranges::count(run, step) > 0; };
    *std::find_if(steps.rbegin(), steps.rend(), in_run) = store_a_run(run);
    std::erase_if(steps, in_run);
  }
  return steps;
}

/// No store is delayed past a step that may tell others of it, or change the registers that it reads.
UOp coalesce_stores(const UOps& steps, const UOpSet& reread, const Target& target) {
  const auto is_a_fence = [](const UOp& step) {
    if (step.is(Op::Store)) return is_in_registers(step[0]);
    return step.is(Op::Barrier) || (step.dtype() == void_type && step.contains(Op::Machine));
  };
  UOps joined;
  for (auto start = steps.begin(); start != steps.end();) {
    const auto end = std::find_if(start + 1, steps.end(), is_a_fence);
    std::ranges::move(join_stores({start, end}, reread, target), std::back_inserter(joined));
    start = end;
  }
  return group(joined);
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

UOp part_of_a_word(const UOp& word, int part, DType dtype) {
  const int bytes = size_of(dtype);
  return bitcast(cast(part == 0 ? word : word >> 8 * bytes * part, unsigned_of_size(bytes)), dtype);
}

UOp coalesce(const UOp& kernel, const Target& target) {
  if (target.vector_bytes > 0) return kernel;
  if (kernel.sources().size() == 1 && kernel[0].is(Op::If)) {  // a run of one side may stray on the other
    const UOp& branch = kernel[0];
    return group({branch.with({branch[0], coalesce(branch[1], target), coalesce(branch[2], target)})});
  }
  UOpSet reread;
  for (const UOp& version : find_all(kernel, Op::After)) {
    if (version[0].is(Op::Buffer)) reread.insert(version[0]);
  }
  return transform(coalesce_loads(kernel, target), [&](const UOp& node, UOps sources) {
    return node.is(Op::Group) ? coalesce_stores(sources, reread, target) : node.with(std::move(sources));
  });
}

UOp equalize_widths(const UOp& kernel, const Target& target) {
  if (!target.only_words) return kernel;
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
