#include <array>
#include <ostream>

#include "support/format.h"
#include "uop/intrinsic.h"
#include "uop/op.h"
#include "uop/type.h"

namespace mind::uop {

std::string_view name_of(Op op) {
#define MIND_NAME(name) #name,
  static constexpr std::array<std::string_view, op_count> names{MIND_OPS(MIND_NAME)};
#undef MIND_NAME
  return names.at(static_cast<size_t>(op));
}

std::string_view name_of(Intrinsic::Kind kind) {
#define MIND_NAME(name) #name,
  static constexpr std::array names{MIND_INTRINSICS(MIND_NAME)};
#undef MIND_NAME
  return names.at(kind);
}

std::string_view name_of(DType dtype) {
  static constexpr std::array names{"bool", "i8",     "i16",    "i32", "i64",  "u8",  "u16", "u32",
                                    "u64",  "f8e4m3", "f8e5m2", "f16", "bf16", "f32", "f64"};
  const auto position = static_cast<size_t>(dtype);
  return position < names.size() ? names.at(position) : dtype == index_type ? "index" : "void";
}

std::string name_of(Type type) {
  return type.lanes == 1 ? std::string(name_of(type.dtype)) : support::text("{}x{}", name_of(type.dtype), type.lanes);
}

}  // namespace mind::uop

std::ostream& mind::operator<<(std::ostream& stream, DType dtype) { return stream << uop::name_of(dtype); }
