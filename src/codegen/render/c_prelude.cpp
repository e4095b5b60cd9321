#include "codegen/render/c_prelude.h"

#include <algorithm>

#include "support/format.h"

namespace mind::codegen {
namespace {

using namespace uop;
using support::join;
using support::text;

constexpr std::string_view each_lane = "  for (int lane = 0; lane < $N; ++lane)";

/// Builtins spare the compiler <immintrin.h>, which takes longer to parse than a kernel takes to build.
std::string with_fallback(std::string_view feature, const std::string& fast, const std::string& portable) {
  if (fast.empty()) return portable;
  return text("#if defined({})\n{}#else\n{}#endif\n", feature, fast, portable);
}

/// `($T){...}`, with `pattern` for each lane and the lane's number for each # in it.
std::string lane_by_lane(Type type, std::string_view pattern) {
  std::string items;
  for (int lane = 0; lane < type.lanes; ++lane) {
    if (lane > 0) items += lane % 4 == 0 ? ",\n      " : ", ";
    for (const char letter : pattern) items += letter == '#' ? std::to_string(lane) : std::string(1, letter);
  }
  return "($T){" + items + "}";
}

int bits_in(Type type) { return size_of(type.dtype) * type.lanes * 8; }

/// As in `__builtin_ia32_vfmaddps256`; empty if x86 has no such register.
std::string x86_suffix(Type type) {
  const int bits = bits_in(type);
  if (!is_float(type.dtype) || is_small_float(type.dtype) || bits < 128 || bits > 512) return "";
  return text("{}{}", type.dtype == f32 ? "ps" : "pd", bits == 128 ? "" : std::to_string(bits));
}

std::string scalar_builtin(std::string_view name, DType dtype) {
  return text("__builtin_{}{}", name, dtype == f32 ? "f" : "");
}

}  // namespace

DType CPrelude::storage(DType dtype) const {
  return dtype == index_type ? index_ : is_small_float(dtype) ? unsigned_of_size(size_of(dtype)) : dtype;
}

std::string CPrelude::type(Type type) {
  const DType dtype = storage(type.dtype);
  if (type.lanes == 1) {
    // A compiler cannot step a pointer by an index that it has to widen first.
    if (type.dtype == index_type) return "int64_t";
    if (!is_integer(dtype)) return dtype == bool_ ? "bool" : dtype == f32 ? "float" : "double";
    return text("{}int{}_t", is_signed(dtype) ? "" : "u", size_of(dtype) * 8);
  }
  const DType element = dtype == bool_ ? i32 : dtype;
  std::string name = name_of(Type(dtype, type.lanes));
  if (defined_.insert(name).second) {
    text_ += text("\ntypedef {} {} __attribute__((vector_size({})));\n", this->type(element), name,
                  size_of(element) * type.lanes);
  }
  return name;
}

void CPrelude::append(const std::string& definition) { text_ += text("\n{} {}}}\n", qualifiers_, definition); }

std::string CPrelude::define(std::string_view stem, Type of, const std::string& pattern) {
  const DType dtype = storage(of.dtype);
  std::string name = text("{}_{}", stem, name_of(Type(dtype, of.lanes)));
  if (!defined_.insert(name).second) return name;
  const auto meaning = [&](char key) {
    switch (key) {
      case 'F': return name;
      case 'T': return type(of);
      case 'E': return type(dtype);
      case 'N': return std::to_string(of.lanes);
      case 'M': return type({bool_, of.lanes});
      case 'I': return type({index_, of.lanes});
      default: return type({signed_of_size(size_of(dtype)), of.lanes});
    }
  };
  std::string definition;
  for (size_t i = 0; i < pattern.size(); ++i) {
    definition += pattern[i] == '$' ? meaning(pattern[++i]) : pattern.substr(i, 1);
  }
  append(definition);
  return name;
}

std::string CPrelude::splat(Type type) {
  const std::vector<std::string> lanes(type.lanes, type.dtype == bool_ ? "-x" : "x");
  return define("splat", type, text("$T $F($E x) {{\n  return ($T){{{}}};\n", join(lanes)));
}

std::string CPrelude::select(Type type) {
  return define("select", type,
                "$T $F($M mask, $T a, $T b) {\n"
                "  const $B bits = __builtin_convertvector(mask, $B);\n"
                "  return ($T)((bits & ($B)a) | (~bits & ($B)b));\n");
}

std::string CPrelude::shuffle(Type type, const std::vector<int>& picks) {
  const auto number = std::ranges::find(shuffles_, std::pair(type, picks)) - shuffles_.begin();
  if (number == std::ssize(shuffles_)) shuffles_.emplace_back(type, picks);
  const auto lane = [&](int pick) { return text("{}[{}]", pick < type.lanes ? 'a' : 'b', pick % type.lanes); };
  return define(text("shuffle{}", number), {type.dtype, static_cast<int>(picks.size())},
                text("$T $F({0} a, {0} b) {{\n#if defined(__clang__) || __GNUC__ >= 12\n"
                     "  return __builtin_shufflevector(a, b, {1});\n#else\n  return ($T){{{2}}};\n#endif\n",
                     this->type(type), join(picks), join(picks, ", ", lane)));
}

std::string CPrelude::fma(Type type) {
  std::string builtin = scalar_builtin("fma", type.dtype);
  const std::string suffix = x86_suffix(type);
  if (type.lanes == 1) return builtin;
  const bool wide = bits_in(type) == 512;
  const std::string fast =
      text("  return __builtin_ia32_vfmadd{}{};\n", suffix, wide ? "_mask(a, b, c, -1, 4)" : "(a, b, c)");
  const std::string portable = text("  return {};\n", lane_by_lane(type, builtin + "(a[#], b[#], c[#])"));
  return define("fma", type,
                "$T $F($T a, $T b, $T c) {\n" +
                    with_fallback(wide ? "__AVX512F__" : "__FMA__", suffix.empty() ? "" : fast, portable));
}

std::string CPrelude::sqrt(Type type) {
  std::string builtin = scalar_builtin("sqrt", type.dtype);
  if (type.lanes == 1) return builtin;
  const std::string suffix = x86_suffix(type),
                    portable = text("  return {};\n", lane_by_lane(type, builtin + "(x[#])"));
  const bool wide = bits_in(type) == 512;
  const auto call = [&](std::string_view rest) { return text("  return __builtin_ia32_sqrt{}{};\n", suffix, rest); };
  const std::string fast = wide ? with_fallback("__clang__", call("(x, 4)"), call("_mask(x, x, -1, 4)")) : call("(x)");
  return define(
      "sqrt", type,
      "$T $F($T x) {\n" + with_fallback(wide ? "__AVX512F__" : "__AVX__", suffix.empty() ? "" : fast, portable));
}

std::string CPrelude::bitcast(DType from, DType to) {
  return define(
      text("{}_as", name_of(storage(from))), to,
      text("$T $F({0} x) {{\n  const union {{ {0} from; $T to; }} bits = {{x}};\n  return bits.to;\n", type(from)));
}

/// NVRTC lacks the builtin.
std::string CPrelude::infinity(DType dtype) {
  const std::string from_bits = bitcast(unsigned_of_size(size_of(dtype)), dtype);
  return define(
      "infinity", dtype,
      text("$T $F(void) {{\n  return {}({});\n", from_bits, dtype == f32 ? "0x7f800000" : "0x7ff0000000000000"));
}

std::string CPrelude::extreme(bool greatest, Type type) {
  const char* comparison = greatest ? "a > b" : "a < b";
  const std::string choice = type.lanes == 1
                                 ? text("{} ? a : b", comparison)
                                 : text("{}(__builtin_convertvector({}, $M), a, b)", select(type), comparison);
  if (type == index_type && this->type(type) == this->type(i64)) type = i64;
  return define(greatest ? "greater" : "lesser", type, text("$T $F($T a, $T b) {{\n  return {};\n", choice));
}

std::string CPrelude::load(Type type) {
  return define("load", type,
                "$T $F(const $E* from) {\n  $T x;\n  __builtin_memcpy(&x, from, sizeof x);\n  return x;\n");
}

std::string CPrelude::store(Type type) {
  return define("store", type, "void $F($E* to, $T x) {\n  __builtin_memcpy(to, &x, sizeof x);\n");
}

std::string CPrelude::all_lanes(int lanes) {
  const Type mask(bool_, lanes), floats(f32, lanes);
  const std::string suffix = x86_suffix(floats);
  const bool wide = bits_in(floats) == 512;
  const std::string fast =
      wide ? "  return __builtin_ia32_cvtd2mask512(mask) == 0xffff;\n"
           : text("  return __builtin_ia32_movmsk{}(({})mask) == (1 << $N) - 1;\n", suffix, type(floats));
  const std::string portable = text("{}\n    if (!mask[lane]) return false;\n  return true;\n", each_lane);
  return define(
      "all", mask,
      "bool $F($T mask) {\n" + with_fallback(wide ? "__AVX512DQ__" : "__AVX__", suffix.empty() ? "" : fast, portable));
}

std::string CPrelude::load_masked(Type type) {
  const bool wide = bits_in(type) == 512;
  const std::string suffix = type.dtype == f32 ? x86_suffix(type) : "";
  // An empty mask may stand far past the end, and a page that is not mapped costs hundreds of cycles even so.
  const std::string fast = wide ? "  const uint16_t lanes = __builtin_ia32_cvtd2mask512(mask);\n"
                                  "  return lanes ? __builtin_ia32_loadups512_mask(from, ($T){0}, lanes) : ($T){0};\n"
                                : text(
                                      "  if (!__builtin_ia32_movmsk{0}(($T)mask)) return ($T){{0}};\n"
                                      "  return __builtin_ia32_maskload{0}((const $T*)from, mask);\n",
                                      suffix);
  const std::string shortcut =
      suffix.empty() ? text("  if ({}(mask)) return {}(from);\n", all_lanes(type.lanes), load(type)) : "";
  const std::string portable =
      text("{}  $T x = {{0}};\n{}\n    if (mask[lane]) x[lane] = from[lane];\n  return x;\n", shortcut, each_lane);
  return define("load_masked", type,
                "$T $F(const $E* from, $M mask) {\n" +
                    with_fallback(wide ? "__AVX512DQ__" : "__AVX__", suffix.empty() ? "" : fast, portable));
}

std::string CPrelude::store_masked(Type type) {
  const bool wide = bits_in(type) == 512;
  const std::string suffix = type.dtype == f32 ? x86_suffix(type) : "";
  const std::string fast = wide ? "  __builtin_ia32_storeups512_mask(to, x, __builtin_ia32_cvtd2mask512(mask));\n"
                                : text("  __builtin_ia32_maskstore{}(($T*)to, mask, x);\n", suffix);
  const std::string portable = text("{}\n    if (mask[lane]) to[lane] = x[lane];\n", each_lane);
  // Masked stores are slow on some processors, and most masks are full.
  const std::string shortcut =
      text("  if ({}(mask)) {{\n    {}(to, x);\n    return;\n  }}\n", all_lanes(type.lanes), store(type));
  return define("store_masked", type,
                "void $F($E* to, $T x, $M mask) {\n" + shortcut +
                    with_fallback(wide ? "__AVX512DQ__" : "__AVX__", suffix.empty() ? "" : fast, portable));
}

std::string CPrelude::gather(Type type) {
  return define("gather", type,
                text("$T $F(const $E* from, $I at, $M mask) {{\n"
                     "  at &= __builtin_convertvector(mask, $I);  // every buffer has room for an element 0\n"
                     "  return {}(mask, {}, ($T){{0}});\n",
                     select(type), lane_by_lane(type, "from[at[#]]")));
}

std::string CPrelude::scatter(Type type) {
  return define(
      "scatter", type,
      text("void $F($E* to, $I at, $T x, $M mask) {{\n{}\n    if (mask[lane]) to[at[lane]] = x[lane];\n", each_lane));
}

}  // namespace mind::codegen
