// For targets on which everything has 32 bits. A value becomes one u32, or a vector of two if it has 64 bits. A narrow
// integer is extended by its signedness, and a float is its bits except where it is computed with, so that moving it
// changes none. Bools stay as they are, and so do indices that are known to fit.
#include <algorithm>

#include "codegen/lower/pairs.h"
#include "codegen/lower/passes.h"
#include "mind/error.h"
#include "uop/build.h"
#include "uop/infer.h"
#include "uop/loops.h"
#include "uop/rewrite.h"
#include "uop/simplify.h"

namespace mind::codegen {
namespace {

using namespace uop;
using pairs::Pair;

int words_in(DType dtype) { return size_of(dtype) == 8 ? 2 : 1; }
bool fits_a_word(const UOp& node) { return node.bounds().within(-bounds_of(i32).max, bounds_of(i32).max); }
bool is_short_index(const UOp& node) { return node.dtype() == index_type && fits_a_word(node); }
bool stays(const UOp& node) { return node.dtype() == bool_ || node.dtype() == void_type || is_short_index(node); }
Type in_words(Type type) { return type == bool_ ? type : Type(u32, words_in(type.dtype) * type.lanes); }

UOp joined(const Pair& pair) { return stack({pair.low, pair.high}); }
UOp to_index(const UOp& word) { return cast(bitcast(word, i32), index_type); }

/// The low bits of a word, as a value of this type.
UOp wrapped(const UOp& word, DType dtype) {
  const int spare = 32 - 8 * size_of(dtype);
  if (spare <= 0) return word;
  return is_signed(dtype) ? bitcast(bitcast(word << spare, i32) >> spare, u32) : word & (~0U >> spare);
}

/// Only division, right shifts and order tell signed words from unsigned ones.
DType computed_as(Op op, DType dtype) {
  const bool reads_sign = op == Op::Div || op == Op::ShiftRight || op == Op::Max || op == Op::Min || op == Op::Less ||
                          op == Op::LessEqual || is_conversion(op);
  return is_float(dtype) ? f32 : reads_sign && is_signed(dtype) ? i32 : u32;
}

/// A sum has nothing to lose by being carried as a float.
bool is_computed_float(const UOp& node) {
  return node.is(Op::After) ? is_computed_float(node[0])
                            : node.dtype() == f32 && (node.is(Op::Add) || node.is(Op::Fma));
}

/// Vulkan leaves the remainder of a negative number undefined, and NVIDIA's driver takes it as unsigned.
UOp remainder_by_division(const UOp& node) {
  if (!node.is(Op::Rem) || !is_signed(node.dtype()) || (node[0].bounds().min >= 0 && node[1].bounds().min >= 0))
    return {};
  return node[0] - node[0] / node[1] * node[1];
}

class WordLowering {
 public:
  UOp run(const UOp& kernel) {
    for (const UOp& loop : find_all(kernel, Op::Loop)) {
      const UOps values = carried(loop[0], loop[1].sources());
      for (size_t slot = 0; slot < values.size(); ++slot) {
        if (!is_computed_float(loop[2][slot])) carried_as_words_.insert(values[slot]);
      }
    }
    for (const UOp& node : topological_order(kernel)) lowered_[node] = lower(node);
    return lowered_.at(kernel);
  }

 private:
  UOp lower(const UOp& node) const {
    if (node.dtype() == f64) throw DTypeError("this device has no f64");
    if (is_elementwise(node.op())) return from_words(node, elementwise(node));
    switch (node.op()) {
      case Op::Const: return stays(node) ? node : constant_words(node);
      case Op::Number:
      case Op::Operand: return make(node.op(), in_words(node.type()), {}, node->payload);
      case Op::Symbol: return fits_a_word(node) ? node : make(Op::Symbol, in_words(i64), {}, node->payload);
      case Op::Place: return fits_a_word(node) ? node : short_place(node);
      case Op::Buffer: return buffer(node);
      case Op::Scratch: return scratch(node);
      case Op::Load: return load_words(node);
      case Op::Store: return store_words(node);
      case Op::Carried: return carried_value(node);
      case Op::Loop: return loop_of(node);
      case Op::Get: return bits_of(get(lowered_.at(node[0]), slot_of(node)));
      case Op::Stack: return vector_of(node);
      case Op::Extract: return from_words(node, lane_of(node));
      case Op::Function:
      case Op::Call: return node.with(each(node, &WordLowering::words));
      case Op::After: return after(node);
      case Op::Range:
        if (!fits_a_word(node)) throw LimitError("on this device no loop may have 2^31 iterations");
        return node.with(each(node, &WordLowering::as_index));
      default: return node.with(each(node, &WordLowering::as_lowered));
    }
  }

  // What a node that has been lowered is, in each form.

  UOp as_lowered(const UOp& node) const { return lowered_.at(node); }
  UOp words(const UOp& node) const {
    const UOp& value = lowered_.at(node);
    return is_short_index(node) ? joined(pairs::extended(cast(value, u32), node.bounds().min < 0)) : value;
  }
  UOp low(const UOp& node) const { return extract(words(node), 0); }
  Pair pair(const UOp& node) const {
    if (words_in(node.dtype()) == 2 && !fits_a_word(node)) return {low(node), extract(words(node), 1)};
    return pairs::extended(low(node), is_signed(node.dtype()) && node.bounds().min < 0);
  }
  /// Where that loses bits, the access is masked.
  UOp as_index(const UOp& node) const { return is_short_index(node) ? lowered_.at(node) : to_index(low(node)); }
  UOps each(const UOp& node, UOp (WordLowering::*form)(const UOp&) const) const {
    UOps all;
    for (const UOp& source : node.sources()) all.push_back((this->*form)(source));
    return all;
  }

  static UOp from_words(const UOp& node, const UOp& value) {
    return is_short_index(node) && value.dtype() == u32 ? to_index(extract(value, 0)) : value;
  }
  static UOp bits_of(const UOp& value) { return value.dtype() == f32 ? bitcast(value, u32) : value; }
  /// A launch has fewer than 2^31 workgroups, whatever the bounds of its symbols allow.
  static UOp short_place(const UOp& node) {
    const UOp place = make(Op::Place, {}, Position{node.as<Position>().kind, bounds_of(i32).max});
    return joined(pairs::extended(cast(place, u32), false));
  }

  static UOp constant_words(const UOp& node) {
    const Bits bits = node.as<Literal>().bits;
    const UOp low = literal(u32, static_cast<uint32_t>(bits));
    return words_in(node.dtype()) == 1 ? low : joined(Pair{low, literal(u32, bits >> 32)});
  }

  // Arithmetic.

  UOp elementwise(const UOp& node) const {
    const UOps& sources = node.sources();
    if (stays(node) && std::ranges::all_of(sources, stays)) return node.with(each(node, &WordLowering::as_lowered));
    if (is_conversion(node.op())) return conversion(node);
    const DType dtype = sources.back().dtype();
    if (node.is(Op::Where)) {
      const Pair chosen = pairs::select(lowered_.at(node[0]), pair(node[1]), pair(node[2]));
      return words_in(dtype) == 1 ? chosen.low : joined(chosen);
    }
    if (words_in(dtype) == 1) return on_one_word(node);
    if (fits_a_word(node) && std::ranges::all_of(sources, fits_a_word) && !is_shift(node.op())) {
      return node.dtype() == bool_ ? on_one_word(node) : joined(pairs::extended(on_one_word(node), true));
    }
    const Pair a = pair(node[0]), b = pair(sources.back());
    if (is_comparison(node.op())) return pairs::comparison(node.op(), a, b, is_signed(dtype));
    return joined(pairs::arithmetic(node.op(), a, b, is_signed(dtype)));
  }

  static bool is_shift(Op op) { return op == Op::ShiftLeft || op == Op::ShiftRight; }

  UOp on_one_word(const UOp& node) const {
    UOps sources = each(node, &WordLowering::low);
    for (UOp& source : sources) source = bitcast(source, computed_as(node.op(), node[0].dtype()));
    const UOp result = node.is(Op::Neg) && node.dtype() != f32 ? 0 - sources[0] : node.with(std::move(sources));
    return result.dtype() == bool_ ? result : wrapped(bitcast(result, u32), node.dtype());
  }

  UOp conversion(const UOp& node) const {
    const UOp& x = node[0];
    const DType to = node.dtype();
    const UOp word = bitcast(low(x), computed_as(node.op(), x.dtype()));
    if (node.is(Op::Truncate)) {
      if (words_in(to) == 2) return joined(pairs::truncated(word, is_signed(to)));
      return bitcast(make(Op::Truncate, computed_as(node.op(), to), {word}), u32);
    }
    if (node.is(Op::Cast) && to == f32) {
      const bool is_long = words_in(x.dtype()) == 2 && !fits_a_word(x);
      return bitcast(is_long ? pairs::to_float(pair(x), is_signed(x.dtype())) : cast(word, f32), u32);
    }
    return words_in(to) == 2 ? joined(pair(x)) : wrapped(low(x), to);
  }

  // Structure.

  UOp lane_of(const UOp& node) const {
    const int count = words_in(node.dtype());
    return stack(lanes_of(words(node[0]), slot_of(node) * count, count));
  }

  UOp vector_of(const UOp& node) const {
    UOps parts;
    for (const UOp& item : each(node, &WordLowering::words)) {
      std::ranges::copy(lanes_of(item, 0, item.lanes()), std::back_inserter(parts));
    }
    return stack(parts);
  }

  UOp after(const UOp& node) const {
    UOps sources = each(node, &WordLowering::as_lowered);
    sources[0] = words(node[0]);
    if (!is_computed_float(node)) return node.with(std::move(sources));
    sources[0] = bitcast(sources[0], f32);
    return bits_of(node.with(std::move(sources)));
  }

  Type carried_type(const UOp& value) const { return carried_as_words_.contains(value) ? in_words(value.type()) : f32; }

  UOp carried_value(const UOp& node) const {
    return bits_of(carried(lowered_.at(node[0]), slot_of(node), carried_type(node)));
  }

  UOp loop_of(const UOp& node) const {
    UOps initial = each(node[1], &WordLowering::words), next = each(node[2], &WordLowering::words);
    for (const UOp& value : carried(node[0], node[1].sources())) {
      for (UOps* list : {&initial, &next}) {
        list->at(slot_of(value)) = bitcast(list->at(slot_of(value)), carried_type(value).dtype);
      }
    }
    return loop(lowered_.at(node[0]), initial, next, lowered_.at(node[3]).sources());
  }

  // Memory. Scratch gives a narrow element a word of its own, and a buffer packs them as the host does.

  static UOp buffer(const UOp& node) {
    return make(Op::Buffer, u32, {index((node[0].bounds().max * size_of(node.dtype()) + 3) / 4)}, node->payload);
  }

  static UOp scratch(const UOp& node) {
    Allocation allocation = node.as<Allocation>();
    allocation.elements *= words_in(node.dtype());
    return make(Op::Scratch, u32, {}, allocation);
  }

  struct Location {
    UOp word;
    /// Null unless the word is shared.
    UOp first_bit;
  };

  Location locate(const UOp& access) const {
    const int size = size_of(access[0].dtype());
    const UOp address = as_index(access[1]);
    if (size >= 4 || storage_of(access[0]).is(Op::Scratch)) return {address * words_in(access[0].dtype()), {}};
    return {address >> (size == 1 ? 2 : 1), (cast(address, u32) * (8 * size)) & 31};
  }

  UOp load_words(const UOp& node) const {
    const auto [word, first_bit] = locate(node);
    const UOp loaded = load(lowered_.at(node[0]), word, lowered_.at(node[2]), in_words(node.type()).lanes);
    return first_bit ? wrapped(loaded >> first_bit, node.dtype()) : loaded;
  }

  UOp store_words(const UOp& node) const {
    const auto [word, first_bit] = locate(node);
    const UOp &memory = lowered_.at(node[0]), &mask = lowered_.at(node[3]);
    if (!first_bit) return store(memory, word, words(node[2]), mask);
    const UOp own_bits = wrapped(constant(u32, ~0U), unsigned_of_size(size_of(node[0].dtype()))) << first_bit;
    return store(memory, word, low(node[2]) << first_bit, where(mask, own_bits, 0));
  }

  UOpMap<UOp> lowered_;
  UOpSet carried_as_words_;
};

}  // namespace

UOp use_words(const UOp& kernel, const Target& target) {
  if (!target.only_words) return kernel;
  return rewrite(WordLowering().run(rewrite(kernel, remainder_by_division)), arithmetic_rules());
}

}  // namespace mind::codegen
