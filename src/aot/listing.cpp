#include "aot/listing.h"

#include <algorithm>

#include "codegen/render/c_expression.h"
#include "device/webgpu/wgsl_backend.h"
#include "jit/source_cache.h"
#include "support/format.h"
#include "uop/build.h"
#include "uop/math/expand.h"
#include "uop/rewrite.h"
#include "uop/tensors.h"

namespace mind::aot {
namespace {

using namespace uop;
using codegen::Generated;
using support::text;

std::string initializer(const Place& place) {
  constexpr std::array bases{"ZERO", "WEIGHTS", "PACKED", "ARENA", "STATE", "SEED", "DRAW", "TENSOR", "EXTENT"};
  return text("{{{}{}, {}{}}}", bases.at(place.base), place.number > 0 ? text(" + {}", place.number) : "", place.offset,
              place.offset > INT32_MAX ? "u" : "");
}

std::string function_of_extents(const UOps& extents) {
  const UOp all = expand_all(tuple(extents));
  codegen::CPrelude prelude(i64);
  UOpMap<codegen::CExpression> values;
  std::string body;
  for (const UOp& node : topological_order(all)) {
    if (node == all) continue;
    codegen::CExpressions operands;
    for (const UOp& source : node.sources()) operands.push_back(values.at(source));
    const std::string name = text("t{}", values.size());
    body += text("  const {} {} = {};\n", prelude.type(node.type()), name,
                 node.is(Op::Symbol) ? text("axes[{}]", node.as<Variable>().slot)
                                     : codegen::c_expression(node, operands, prelude).text);
    values[node] = {name};
  }
  for (size_t i = 0; i < extents.size(); ++i) body += text("  extents[{}] = (uint64_t){};\n", i, values[all[i]].text);
  return text("{}\nstatic void find_extents(const int64_t* axes, uint64_t* extents) {{\n{}}}\n", prelude.source(),
              body);
}

/// The recipe for a few narrow vectors, with the lanes unrolled.
Generated without_vectors(const UOp& kernel, Target target) {
  target.vector_bytes = 16;
  target.vector_registers = 8;
  const UOp unrolled = transform(codegen::optimize(kernel, target).kernel(), [](const UOp& node, UOps sources) {
    if (!node.is(Op::Range) || node.as<Axis>().mode != Mode::vector) return node.with(std::move(sources));
    Axis axis = node.as<Axis>();
    axis.mode = Mode::unrolled;
    return make(Op::Range, std::move(sources), axis);
  });
  return generate(kernel, codegen::Transformer(unrolled), target);
}

class Lister {
 public:
  Lister(const schedule::Schedule& schedule, size_t input_count, const Memory& memory, const ListingOptions& options)
      : schedule_(schedule), memory_(memory), options_(options), tables_(schedule, input_count) {}

  Listing list(const std::vector<UOps>& shapes) {
    for (const UOps& shape : shapes) {
      std::vector<Place> extents;
      for (const UOp& extent : shape) extents.push_back(memory_.place_of(tables_.of_extent(extent)));
      add_arguments(extents);
    }
    const std::span kernels(schedule_.kernels);
    for (const schedule::Kernel& kernel : kernels.first(schedule_.steady)) add(kernel);
    listing_.scratch_bytes_on_load = std::exchange(listing_.scratch_bytes, 0);
    listing_.phases[1] = step_count_;
    for (const Copy& copy : memory_.on_open) add(copy);
    listing_.phases[2] = step_count_;
    for (const schedule::Kernel& kernel : kernels.subspan(schedule_.steady)) add(kernel);
    for (const Copy& copy : memory_.after_run) add(copy);
    listing_.phases[3] = step_count_;

    listing_.extents = tables_.extents.size();
    listing_.predicates = tables_.predicates.size();
    listing_.most_slots = tables_.most_slots;
    // C has no empty arrays.
    listing_.tables = text(
        "static const Step steps[] = {{\n{}    {{0}}}};\n\nstatic const Argument arguments[] = {{\n{}    {{0}}}};\n\n"
        "static const Condition conditions[] = {{\n{}    {{{{0}}, 0, 0}}}};\n{}",
        steps_, arguments_, conditions_, function_of_extents(tables_.extents));
    return std::move(listing_);
  }

 private:
  std::shared_ptr<const Generated> generated(const UOp& kernel) {
    if (!options_.has_vectors) return std::make_shared<Generated>(without_vectors(kernel, options_.target));
    if (options_.target.language == Target::Language::wgsl) {
      // Where it can, a build keeps within the limit of the one driver that has any.
      Target limited = options_.target;
      limited.most_iterations = device::webgpu::most_software_iterations;
      try {
        return exec::find_or_generate(kernel, limited, {}, options_.cache);
      } catch (const LimitError&) {
        listing_.has_long_loops = true;
      }
    }
    return exec::find_or_generate(kernel, options_.target, {}, options_.cache);
  }

  std::shared_ptr<const Generated> written_by_a_user(const Routine& routine) const {
    if (!options_.takes_users_kernels || routine.source.empty()) {
      support::fail<TraceError>(
          "the kernel '{}' cannot be built ahead of time: only those of Kernel::c can, for the "
          "target cpu",
          routine.name);
    }
    const auto code = std::make_shared<Generated>();
    code->name = routine.name;
    code->text = routine.source;
    return code;
  }

  size_t number_of(const UOp& body) {
    if (const auto known = number_of_body_.find(body); known != number_of_body_.end()) return known->second;
    const bool is_users = body.is(Op::Foreign);
    listing_.kernels.push_back({is_users ? written_by_a_user(body.as<Routine>()) : generated(body), is_users});
    return number_of_body_[body] = listing_.kernels.size() - 1;
  }

  void add(const schedule::Kernel& kernel) {
    const size_t number = number_of(kernel.body);
    const Generated& code = *listing_.kernels[number].code;
    const exec::Step step = kernel.body.is(Op::Foreign) ? tables_.add(kernel, data_sources(kernel.body), index(1))
                                                        : tables_.add(kernel, code.parameters, code.shards);
    std::vector<Place> places{memory_.place_of(step.shards)};
    for (const exec::Argument argument : std::span(tables_.arguments).subspan(step.first_argument)) {
      places.push_back(memory_.place_of(argument));
    }
    if (step.copies && places.size() > 2 && places[1] == places[2]) return;
    listing_.scratch_bytes = std::max(listing_.scratch_bytes, code.scratch_bytes);
    add_step(std::to_string(number), places, step.guard);
  }

  void add(const Copy& copy) {
    add_step("COPY", {memory_.place_of(tables_.of_extent(copy.bytes)), copy.to, copy.from}, {});
  }

  void add_step(const std::string& kernel, const std::vector<Place>& places,
                const std::vector<exec::Condition>& guard) {
    steps_ += text("    {{{}, {}, {}, {}, {}}},\n", kernel, argument_count_, places.size() - 1, condition_count_,
                   guard.size());
    ++step_count_;
    add_arguments(places);
    for (const auto [predicate, holds] : guard) {
      conditions_ += text("    {{{}, {}, {:d}}},\n", initializer(memory_.place_of(tables_.predicates[predicate])),
                          predicate, holds);
      ++condition_count_;
    }
  }

  void add_arguments(const std::vector<Place>& places) {
    if (!places.empty()) arguments_ += text("    {},\n", support::join(places, ", ", initializer));
    argument_count_ += places.size();
  }

  const schedule::Schedule& schedule_;
  const Memory& memory_;
  const ListingOptions& options_;
  exec::StepTables tables_;
  Listing listing_;
  UOpMap<size_t> number_of_body_;
  std::string steps_, arguments_, conditions_;
  size_t step_count_ = 0, argument_count_ = 0, condition_count_ = 0;
};

}  // namespace

Listing list_plan(const schedule::Schedule& schedule, size_t input_count, const Memory& memory,
                  const std::vector<UOps>& shapes, const ListingOptions& options) {
  return Lister(schedule, input_count, memory, options).list(shapes);
}

}  // namespace mind::aot
