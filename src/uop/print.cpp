#include "uop/print.h"

#include <array>

#include "support/format.h"
#include "uop/build.h"
#include "uop/evaluate.h"
#include "uop/rewrite.h"

namespace mind::uop {
namespace {

using support::join;
using support::text;

template <class T>
std::string show(const T& field) {
  constexpr std::array roles{"parallel", "ordered", "product", "tree"};
  constexpr std::array modes{"serial", "peeled", "unrolled", "vector", "shard", "thread_x", "thread_y"};
  constexpr std::array spaces{"thread", "workgroup"};
  constexpr std::array orders{"blocked", "sequential"};
  constexpr std::array places{"core_id", "core_count", "block", "thread_x", "thread_y"};
  if constexpr (std::same_as<T, Role>)
    return roles.at(size_t(field));
  else if constexpr (std::same_as<T, Mode>)
    return modes.at(size_t(field));
  else if constexpr (std::same_as<T, Space>)
    return spaces.at(size_t(field));
  else if constexpr (std::same_as<T, Order::Kind>)
    return orders.at(field);
  else if constexpr (std::same_as<T, Position::Kind>)
    return places.at(field);
  else if constexpr (requires { field.size(); } && !std::same_as<T, std::string>)
    return text("[{}]", join(field));
  else
    return text("{}", field);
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
    for (const UOp& node : topological_order(root)) names_[node] = describe(node);
    return lines_.empty() ? names_[root] : lines_;
  }

 private:
  std::string list(const UOps& nodes) {
    return join(nodes, ", ", [&](const UOp& node) { return names_.at(node); });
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
    const std::string name = node.is(Op::Range) ? text("r{}", node.as<Axis>().id) : text("%{}", count_++);
    const std::string shape = node.rank() > 0 ? shape_string(node.shape()) : "";
    const std::string type = node.dtype() == void_type ? shape : name_of(node.type()) + shape;
    lines_ += text("{:>5} {:<12} = {}{}({})\n", name, type, name_of(node.op()), show_payload(node->payload),
                   list(node.sources()));
    return name;
  }

  UOpMap<std::string> names_;
  std::string lines_;
  int count_ = 0;
};

}  // namespace

std::string to_string(const UOp& root) { return Printer().print(root); }

std::string to_string(Mode mode) { return show(mode); }
std::string to_string(Space space) { return show(space); }

std::string shape_string(const UOps& shape) {
  return text("[{}]", join(shape, ", ", [](const UOp& extent) { return to_string(extent); }));
}

}  // namespace mind::uop
