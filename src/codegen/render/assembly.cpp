#include "codegen/render/assembly.h"

#include "support/format.h"
#include "uop/build.h"

namespace mind::codegen {
namespace {

using namespace uop;
using support::text;

std::string_view element_name(DType dtype) {
  return dtype == f32 ? "tf32" : dtype == f8e4m3 ? "e4m3" : dtype == f8e5m2 ? "e5m2" : name_of(dtype);
}

int depth_of(DType dtype) { return 32 / size_of(dtype); }

std::string group_multiply(const UOp& node, const std::vector<std::string>& x) {
  const Intrinsic& form = node.as<Intrinsic>();
  std::string majors;  // only 16-bit factors have a choice
  if (size_of(form.dtype) == 2 && !node[1].is(Op::Registers)) majors = text(", {:d}", form.a_across);
  if (size_of(form.dtype) == 2) majors += text(", {:d}", form.b_across);
  return text("wgmma.mma_async.sync.aligned.m64n{0}k{1}.f32.{2}.{2} {3}, 1, 1{4};", 2 * node[0].as<Run>().count,
              depth_of(form.dtype), element_name(form.dtype), support::join(x), majors);
}

std::string value_assembly(const Intrinsic& form, const std::vector<std::string>& x, const std::string& result) {
  switch (form.kind) {
    case Intrinsic::address_of: return text("mov.b32 {}, {};", result, x[0]);
    case Intrinsic::round_pair: return text("cvt.rn.{}x2.f32 {}, {}, {};", name_of(form.dtype), result, x[1], x[0]);
    case Intrinsic::widen_half:
      return text("{{ .reg .b16 low, high; mov.b32 {{low, high}}, {}; cvt.f32.f16 {}, low; }}", x[0], result);
    case Intrinsic::round_to_tf32: return text("cvt.rna.tf32.f32 {}, {};", result, x[0]);
    case Intrinsic::quick_exp2: return text("ex2.approx.ftz.f32 {}, {};", result, x[0]);
    case Intrinsic::quick_log2: return text("lg2.approx.ftz.f32 {}, {};", result, x[0]);
    case Intrinsic::quick_reciprocal: return text("rcp.approx.ftz.f32 {}, {};", result, x[0]);
    default: return text("max.f32 {}, {}, {};", result, x[0], x[1]);
  }
}

}  // namespace

std::vector<MachineOperand> operands_of(const Instruction& machine) {
  std::vector<MachineOperand> all;
  for (MachineOperand rest = machine.operands; !rest.empty(); rest = rest.subspan(all.back().size())) {
    all.push_back(rest.first(is_memory(rest[0]->node.op()) ? 2 : 1));
  }
  return all;
}

std::string assembly(const UOp& machine, const std::vector<std::string>& operands, const std::string& result,
                     const Target& target) {
  const Intrinsic& form = machine.as<Intrinsic>();
  const std::vector<std::string>& x = operands;
  switch (form.kind) {
    case Intrinsic::init_barrier: return text("mbarrier.init.shared.b64 [{}], {};", x[0], x[1]);
    case Intrinsic::arrive: return text("mbarrier.arrive.shared.b64 _, [{}];", x[0]);
    case Intrinsic::arrive_for_bytes: return text("mbarrier.arrive.expect_tx.shared.b64 _, [{}], {};", x[0], x[1]);
    case Intrinsic::arrive_after_copies: return text("cp.async.mbarrier.arrive.noinc.shared.b64 [{}];", x[0]);
    case Intrinsic::await_phase:
      return text("{{ .reg .pred over; again: mbarrier.{}_wait.parity.shared.b64 over, [{}], {}; @!over bra again; }}",
                  target.matrix_unit == Target::MatrixUnit::warpgroup ? "try" : "test", x[0], x[1]);
    case Intrinsic::sync_subgroup: return "bar.warp.sync 0xffffffff;";
    case Intrinsic::meet: return text("bar.sync {}, {};", x[0], x[1]);
    case Intrinsic::pass_by: return text("bar.arrive {}, {};", x[0], x[1]);
    case Intrinsic::publish: return "fence.proxy.async.shared::cta;";
    case Intrinsic::copy_async:
      return text("cp.async.{}.shared.global [{}], [{}], {}, {};", x[2] == "16" ? "cg" : "ca", x[0], x[1], x[2], x[3]);
    case Intrinsic::copy_tile:
      return text(
          "cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_tx::bytes [{}], [{}, {{{}}}], [{}];",
          x.size() - 3, x[0], x[1], support::join(std::span(x).subspan(3)), x[2]);
    case Intrinsic::store_tile:
      return text(
          "cp.async.bulk.tensor.{}d.global.shared::cta.bulk_group [{}, {{{}}}], [{}]; cp.async.bulk.commit_group;",
          x.size() - 2, x[0], support::join(std::span(x).subspan(2)), x[1]);
    case Intrinsic::await_stores: return "cp.async.bulk.wait_group.read 0;";
    case Intrinsic::load_fragments:
      return text("ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {}, [{}];", form.a_across ? ".trans" : "", x[0], x[1]);
    case Intrinsic::multiply_warp:
      return text("mma.sync.aligned.m16n8k{0}.row.col.f32.{1}.{1}.f32 {2}, {3};", depth_of(form.dtype),
                  element_name(form.dtype), support::join(x), x[0]);
    case Intrinsic::open_multiplies: return "wgmma.fence.sync.aligned;";
    case Intrinsic::multiply_group: return group_multiply(machine, x);
    case Intrinsic::commit_multiplies: return "wgmma.commit_group.sync.aligned;";
    case Intrinsic::await_multiplies: return text("wgmma.wait_group.sync.aligned {};", x[0]);
    case Intrinsic::yield_registers: return text("setmaxnreg.dec.sync.aligned.u32 {};", x[0]);
    case Intrinsic::claim_registers: return text("setmaxnreg.inc.sync.aligned.u32 {};", x[0]);
    default: return value_assembly(form, x, result);
  }
}

}  // namespace mind::codegen
