#include "uop/print.h"

#include <array>

#include "support/format.h"
#include "uop/build.h"
#include "uop/evaluate.h"
#include "uop/loops.h"
#include "uop/rewrite.h"

namespace mind::uop {
namespace {

using support::join;
using support::text;

std::string show(Role role) { return std::array{"parallel", "ordered", "product", "tree"}.at(size_t(role)); }
std::string show(Space space) { return std::array{"thread", "workgroup", "registers"}.at(size_t(space)); }
std::string show(Order::Kind order) { return std::array{"blocked", "sequential"}.at(order); }

std::string show(Update::Kind update) { return std::array{"add", "replace", "place"}.at(update); }
std::string show(Routine::Passing passing) { return std::array{"value", "read", "written"}.at(size_t(passing)); }

std::string show(Mode mode) {
  return std::array{"serial", "peeled", "unrolled", "vector", "shard", "thread_x", "thread_y"}.at(size_t(mode));
}

std::string show(Position::Kind place) {
  return std::array{"core_id", "core_count", "block", "thread_x", "thread_y"}.at(place);
}

std::string show(Attending::Pass pass) { return std::array{"forward", "query_gradient", "key_gradients"}.at(pass); }
std::string show(Intrinsic::Kind kind) { return std::string(name_of(kind)); }
std::string show(DType dtype) { return std::string(name_of(dtype)); }

std::string show(const auto& field) { return text("{}", field); }

template <class T>
std::string show(const std::vector<T>& items) {
  return text("[{}]", join(items, ", ", [](const T& item) { return show(item); }));
}

std::string show_payload(const Payload& payload) {
  const auto all = [](const auto&... fields) { return std::vector<std::string>{show(fields)...}; };
  const auto fields = std::visit([&](const auto& held) { return std::apply(all, held.fields()); }, payload);
  return fields.empty() ? "" : text("{{{}}}", join(fields));
}

const char* infix_of(Op op) {
  switch (op) {
    case Op::Add: return "+";
    case Op::Sub: return "-";
    case Op::Mul: return "*";
    case Op::Div:
    case Op::FloorDiv: return "/";
    case Op::Rem:
    case Op::Mod: return "%";
    case Op::Less: return "<";
    default: return nullptr;
  }
}

class Printer {
 public:
  std::string print(const UOp& root) {
    write_block(root, root.axes());
    return lines_.empty() ? names_[root] : lines_;
  }

 private:
  /// Writes what `root` needs and the open loops allow. Nodes that need an inner loop wait for it.
  void write_block(const UOp& root, const AxisSet& open) {
    for (const UOp& node : topological_order(root, [&](const UOp& at) { return !names_.contains(at); })) {
      if ((node.axes() & ~open).none()) names_[node] = is_binder(node) ? write_binder(node, open) : describe(node);
    }
  }

  std::string write_binder(const UOp& node, AxisSet open) {
    const auto [id, role, mode] = axis_of(node);
    const bool has_results = !node[2].sources().empty();
    const std::string name = has_results ? text("%{}", count_++) : "";
    const std::string start = node.is(Op::Loop) && has_results ? " from " + names_.at(node[1]) : "";
    line(text("{}{} r{} < {}{}: {}, {}", has_results ? name + " = " : "", name_of(node.op()), id, names_.at(node[0][0]),
              start, show(role), show(mode)));
    ++depth_;
    const UOp body = tuple({node.sources().back(), node[2]});
    write_block(body, open.set(id));
    if (has_results) {
      line(text("{} {}", node.is(Op::Loop) ? "next" : "join by " + names_.at(node[1]), names_.at(node[2])));
    }
    --depth_;
    std::erase_if(names_, [&](const auto& entry) { return depends_on(entry.first, node[0]); });
    return name;
  }

  void line(const std::string& content) { lines_ += std::string(2 * depth_, ' ') + content + "\n"; }

  std::string list(const UOps& nodes) {
    return join(nodes, ", ", [&](const UOp& node) { return names_.at(node).empty() ? "above" : names_.at(node); });
  }

  std::string infix(const UOp& node) {
    const auto side = [&](int i) {
      const bool binds = node.is(Op::Less) || (node.is(Op::Add) && !node[i].is(Op::Sub)) ||
                         (i == 0 && node[i].is(Op::Mul)) || infix_of(node[i].op()) == nullptr;
      return binds ? names_.at(node[i]) : text("({})", names_.at(node[i]));
    };
    return text("{} {} {}", side(0), infix_of(node.op()), side(1));
  }

  std::string describe(const UOp& node) {
    if (node.is(Op::Const)) {
      const Scalar value = to_scalar(node.as<Literal>().bits, node.dtype());
      if (node.dtype() == bool_) return text("{}", value.as<bool>());
      if (node.dtype() == u64) return text("{}", value.as<uint64_t>());
      return is_float(node.dtype()) ? text("{:#}", value.as<double>()) : text("{}", value.as<int64_t>());
    }
    if (node.is(Op::Symbol)) return node.as<Variable>().name;
    if (node.is(Op::Tuple)) return text("({})", list(node.sources()));
    if (is_elementwise(node.op()) && node[0].dtype() == index_type && node.rank() == 0) {
      if (infix_of(node.op()) != nullptr) return infix(node);
      if (node.dtype() == index_type) return text("{}({})", name_of(node.op()), list(node.sources()));
    }
    if (node.is(Op::Range)) return text("r{}", id_of(node));
    if (node.is(Op::Group)) return "";  // its members have been written, in order
    const std::string call = text("{}{}({})", name_of(node.op()), show_payload(node->payload), list(node.sources()));
    if (node.is(Op::Store) || node.is(Op::Prefetch) || node.is(Op::Barrier)) return line(call), "";
    const std::string name = text("%{}", count_++), shape = node.rank() > 0 ? shape_string(node.shape()) : "";
    const std::string type = node.dtype() == void_type ? shape : name_of(node.type()) + shape;
    line(text("{}{}{} = {}", name, type.empty() ? "" : ": ", type, call));
    return name;
  }

  UOpMap<std::string> names_;
  std::string lines_;
  int count_ = 0;
  size_t depth_ = 0;
};

}  // namespace

std::string to_string(const UOp& root) { return Printer().print(root); }

std::string to_string(Mode mode) { return show(mode); }
std::string to_string(Space space) { return show(space); }

std::string shape_string(const UOps& shape) {
  return text("[{}]", join(shape, ", ", [](const UOp& extent) { return to_string(extent); }));
}

}  // namespace mind::uop
