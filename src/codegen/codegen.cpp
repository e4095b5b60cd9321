// The code generator's passes, in order.
#include "codegen/codegen.h"

#include <algorithm>

#include "codegen/chain.h"
#include "codegen/lower/passes.h"
#include "codegen/matrix/matrix.h"
#include "codegen/opt/analysis.h"
#include "codegen/opt/limits.h"
#include "codegen/opt/recipes.h"
#include "codegen/program.h"
#include "codegen/render/assembly.h"
#include "codegen/render/render.h"
#include "support/format.h"
#include "uop/build.h"
#include "uop/loops.h"
#include "uop/rewrite.h"
#include "uop/verify.h"

namespace mind::codegen {
namespace {

using namespace uop;

struct Pass {
  std::string_view name;
  UOp (*run)(const UOp& kernel, const Target& target);
};

constexpr std::array<Pass, 17> lowering{{
    {"store_bools_as_bytes", store_bools_as_bytes},
    {"serialize_trees", serialize_trees},
    {"peel_loops", peel_loops},
    {"vectorize", vectorize},
    {"distribute", distribute},
    {"unroll", unroll},
    {"lower_stages", lower_stages},
    {"transpose_loads", transpose_loads},
    {"hoist_bases", hoist_bases},
    {"load_early", load_early},
    {"separate_tails", separate_tails},
    {"coalesce", coalesce},
    {"convert_halves", convert_halves},
    {"legalize", legalize},
    {"distrust_floats", distrust_floats},
    {"use_words", use_words},
    {"equalize_widths", equalize_widths},
}};

/// `product_128x10`, and so on.
std::string describe(const UOp& kernel) {
  if (const std::optional<Chain> chain = Chain::of(kernel)) {
    const auto greatest = [](const UOp& extent) { return std::to_string(extent.bounds().max); };
    return "chain_" + support::join(chain->extents, "x", greatest);
  }
  std::vector<int64_t> extents;
  std::string_view kind = "map";
  for (const UOp& binder : binders_of(kernel)) {
    if (axis_of(binder).role == Role::parallel) {
      extents.push_back(extent_of(binder[0]).bounds().max);
    } else {
      kind = binder.is(Op::Loop) && !binder[3].sources().empty() ? "scan" : "reduce";
    }
  }
  if (find_product(kernel) || kernel.contains(Op::Accumulate)) kind = "product";
  for (const UOp& attention : find_all(kernel, Op::Attention)) {
    kind = std::array{"attention", "attention_queries", "attention_keys"}.at(attention.as<Attending>().pass);
    for (const UOp& axis : attention[0][0].sources()) extents.push_back(extent_of(axis).bounds().max);
  }
  return support::text("{}{}{}", kind, extents.empty() ? "" : "_", support::join(extents, "x"));
}

void describe_launch(const UOp& kernel, const Target& target, Generated& result) {
  const auto worthwhile = static_cast<int64_t>(std::clamp<double>(result.work / least_shard_work, 2, most_cores));
  if (const std::optional<Chain> chain = Chain::of(kernel))
    result.shards = minimum(product_of(chain->extents), worthwhile);
  for (const UOp& binder : binders_of(kernel)) {
    // A launch knows only the Symbols.
    const UOp& exact = extent_of(binder[0]);
    const UOp extent = exact.contains(Op::Load) || exact.contains(Op::Number) ? index(exact.bounds().max) : exact;
    const Mode mode = axis_of(binder).mode;
    if (mode == Mode::shard) result.shards = target.has_workgroups() ? extent : minimum(extent, worthwhile);
    if (mode == Mode::thread_x) result.workgroup[0] = static_cast<int>(extent.bounds().max);
    if (mode == Mode::thread_y) result.workgroup[1] = static_cast<int>(extent.bounds().max);
  }
}

/// Left alone, an assembler saves registers for threads that a small grid doesn't have, and delays loads to do so.
bool is_greedy(const Program& program, int64_t workgroups, const Target& target) {
  constexpr int64_t few_threads = 1024;
  const int threads = program.workgroup[0] * program.workgroup[1];
  return dynamic_bytes(program) > 0 || divide_up(workgroups, target.processors) <= few_threads / threads;
}

void describe_arguments(const Program& program, Generated& result) {
  result.parameters = program.parameters;
  for (const UOp& map : program.tile_maps) {
    result.tile_maps.push_back(map.as<TileBox>());
    for (const UOps& part : {UOps{map[0], map[1]}, map[2].sources(), map[3].sources()}) {
      result.parameters.insert(result.parameters.end(), part.begin(), part.end());
    }
  }
  result.scratch_bytes = program.scratch_bytes[static_cast<size_t>(Space::thread)];
  result.shared_bytes = dynamic_bytes(program);
}

std::string render(const Program& program, const Target& target) {
  switch (target.language) {
    case Target::Language::llvm: return render_llvm(program);
    case Target::Language::mlir: return render_mlir(program);
    case Target::Language::ptx: return render_ptx(program, target);
    case Target::Language::cuda:
    case Target::Language::hip: return render_cuda(program, target);
    case Target::Language::wgsl: return render_wgsl(program);
    default: return render_c(program);
  }
}

UOp checked(std::string_view pass, UOp kernel, Level level, const Observer& observe) {
  if (observe) observe(pass, kernel);
  verify(kernel, level, pass);
  return kernel;
}

UOp lower(UOp kernel, const Target& target, const Observer& observe) {
  if (std::optional<Chain> chain = Chain::of(kernel)) {
    for (UOp& member : chain->members) member = lower(member, target, observe);
    return checked("join_members", join_members(*chain, target), Level::lowered, observe);
  }
  Level level = Level::kernel;
  for (const auto& [name, run] : lowering) {
    if (run == legalize) level = Level::lowered;
    if (UOp next = run(kernel, target); next != kernel || run == legalize) kernel = checked(name, next, level, observe);
  }
  return kernel;
}

/// The members' questions become the chain's, each under the number of its member.
Transformer optimize_members_with(const UOp& chain, const Target& target, const Answers& answers) {
  std::vector<Question> questions;
  int members = 0;
  const Transformer optimized = optimize_members(chain, target, [&](const UOp& member, const Target& one_core) {
    const std::string prefix = support::text("{}.", members++);
    Answers own;
    for (const auto& [name, answer] : answers) {
      if (name.starts_with(prefix)) own[name.substr(prefix.size())] = answer;
    }
    Transformer transformer = optimize_with(member, one_core, std::move(own));
    for (const Question& question : transformer.questions()) questions.emplace_back(question).name.insert(0, prefix);
    return transformer;
  });
  Transformer result(optimized.kernel(), answers);
  for (const auto& [name, answer, options] : questions) result.choose(name, options[0], options);
  return result;
}

}  // namespace

Transformer optimize(const UOp& kernel, const Target& target) { return optimize_with(kernel, target, {}); }

Transformer optimize_with(const UOp& kernel, const Target& target, Answers answers) {
  if (Chain::of(kernel)) return optimize_members_with(kernel, target, answers);
  Transformer transformer(kernel, std::move(answers));
  const bool product = static_cast<bool>(find_product(kernel));
  if (kernel.contains(Op::Accumulate) || kernel.contains(Op::Attention)) {
    (kernel.contains(Op::Attention) ? matrix_attention : matrix_product)(transformer, target);
  } else if (target.has_workgroups()) {
    (product ? gpu_contraction : gpu_loops)(transformer, target);
  } else {
    (product ? cpu_contraction : cpu_loops)(transformer, target);
  }
  shorten_loops(transformer, target);
  return transformer;
}

Generated generate(const UOp& scheduled, const Transformer& optimized, const Target& target, const Observer& observe) {
  checked("schedule", scheduled, Level::kernel, observe);
  const auto show = [](const Transform& transform) { return to_string(transform); };
  checked(support::join(optimized.transforms(), "; ", show), optimized.kernel(), Level::kernel, observe);
  const UOp kernel = lower(optimized.kernel(), target, observe);

  Generated result{.name = {},
                   .text = {},
                   .parameters = {},
                   .shards = index(1),
                   .workgroup = {1, 1},
                   .scratch_bytes = 0,
                   .work = count_work(scheduled)};
  for (const UOp& attention : find_all(scheduled, Op::Attention)) result.work = attention_operations(attention);
  describe_launch(optimized.kernel(), target, result);

  Program program = linearize(kernel);
  program.workgroup = result.workgroup;
  program.greedy = is_greedy(program, result.shards.bounds().max, target);
  program.name = result.name = support::text("{}_{:012x}", describe(scheduled), kernel->hash >> 16);
  check_limits(scheduled, program, target);
  result.text = render(program, target);
  describe_arguments(program, result);
  return result;
}

}  // namespace mind::codegen
