// Every operation of the IR, from tensor to instruction. Each is given as (sources){payload}.
#pragma once

#include <cstdint>
#include <string_view>

namespace mind::uop {

// clang-format off
#define MIND_OPS(X)                                                                                                   \
  /* Leaves and structure, at every stage. */                                                                         \
  X(Const)      /* {Literal} */                                                                                       \
  X(Symbol)     /* {Variable}: an extent that is known at run time */                                                 \
  X(Number)     /* {Slot}: a scalar that is passed at run time */                                                     \
  X(Operand)    /* {Slot}: a formal parameter of a Combiner or a Function */                                          \
  X(Tuple)      /* (items...) */                                                                                      \
  X(Get)        /* (tuple, reduction or loop){Slot} */                                                                \
  X(Combiner)   /* (identities, results): of n slots; operands 0..n-1 are the left side, n..2n-1 the right */         \
  /* Elementwise. A scalar source stands for every element and every lane. */                                         \
  X(Neg) X(Not) X(Sqrt) X(Cast) X(Bitcast)                                                                            \
  X(Truncate)   /* a float to an integer that can hold it; Cast saturates */                                          \
  X(Add) X(Sub) X(Mul) X(Max) X(Min) X(And) X(Or) X(Xor)                                                              \
  X(Div) X(Rem) /* on integers they truncate, and the quotient must exist */                                          \
  X(ShiftLeft) X(ShiftRight) /* by less than the width */                                                             \
  X(Less) X(LessEqual) X(Equal) X(Where) X(Fma)                                                                       \
  /* Elementwise, and defined by an expansion into the above (uop/math). */                                           \
  X(Abs) X(Floor) X(Ceil) X(Round) X(Exp) X(Exp2) X(Expm1) X(Log) X(Log2) X(Log10) X(Log1p)                           \
  X(Sin) X(Cos) X(Tan) X(Asin) X(Acos) X(Sinh) X(Cosh) X(Tanh) X(Asinh) X(Acosh) X(Atanh) X(Erfc) X(Erf)              \
  X(Atan2) X(Hypot) X(FloorDiv) X(Mod) X(Fmod) X(Pow)                                                                 \
  X(Threefry)   /* (counter, key): 64 random bits */                                                                  \
  /* Tensors: views. */                                                                                               \
  X(Reshape)    /* (x, shape) */                                                                                      \
  X(Expand)     /* (x, shape): repeats axes of extent 1 */                                                            \
  X(Permute)    /* (x){Permutation} */                                                                                \
  X(Slice)      /* (x, start, count){Stride}: the step may be negative */                                             \
  X(Window)     /* (x){Sliding}: the axis counts windows, and a new last axis runs within each */                     \
  X(Pad)        /* (x, fill, before, after){Along} */                                                                 \
  /* Tensors: the rest. */                                                                                            \
  X(Value)      /* (shape){Identity}: a tensor that the front end owns */                                             \
  X(Input)      /* (shape){Slot} */                                                                                   \
  X(Iota)       /* (extent): 0, 1, 2 and so on */                                                                     \
  X(Concat)     /* (parts...){Along} */                                                                               \
  X(Gather)     /* (x, indices){Along}: shaped as the indices, which are clamped to the axis */                       \
  X(Scatter)    /* (base, indices, updates){Update}: applies the updates in order; skips indices out of range */      \
  X(Reduce)     /* (combiner, xs...){Order}: over the last axis */                                                    \
  X(Scan)       /* (combiner, xs...): inclusive, along the last axis, in sequence */                                  \
  X(Contract)   /* (a, b){Precision}: [..., M, K] with [..., K, N]. Small floats give f32 */                          \
  X(Attend)     /* (operands...){Attending}: a pass of attention on a matrix unit. See uop/attend.h */                \
  X(Either)     /* (plain, tiled): one value to a tolerance. Only a matrix unit computes the second */                \
  X(Cond)       /* (predicate, then, else): computes only the side that the scalar chooses */                         \
  X(Await)      /* (x, causes...): equals x, once the causes are in memory */                                         \
  X(Foreign)    /* (grid, arguments...){Routine}: a user's kernel. Get gives an argument as the call leaves it */     \
  X(Derivative) /* (x, inputs, gradients, seed): equals x; the inputs' gradients are in terms of x's, `seed` */       \
  X(Composite)  /* (body, inputs...){Named}: equals its body, and may have a gradient of its own */                   \
  X(Mark)       /* (x){Serial}: equals x, and tells `grad` which tensor it was */                                     \
  X(Detach)     /* (x): equals x, and stops gradients */                                                              \
  /* Kernels. */                                                                                                      \
  X(Buffer)     /* (elements){Binding} */                                                                             \
  X(Scratch)    /* {Allocation} */                                                                                    \
  X(Range)      /* (stop[, start]){Axis}: the counter of the Loop or Tree that binds it */                            \
  X(Carried)    /* (range){Slot}: a value that a Loop hands from one iteration to the next */                         \
  X(Loop)       /* (range, initial values, next values, effects) */                                                   \
  X(Tree)       /* (range, combiner, values): a butterfly over a power of two, widest stride first */                 \
  X(If)         /* (condition, then, else): evaluates one side only */                                                \
  X(Load)       /* (memory, address, mask): zero where masked; a vector at a scalar address is contiguous */          \
  X(Store)      /* (memory, address, value, mask): a mask of type u32 names the bits to write, atomically */          \
  X(Prefetch)   /* (memory, address): a hint that it will be read. The address may lie outside the memory */          \
  X(Accumulate) /* (a, b, sum): sum + a * b in f32, in the order and with the rounding of a matrix unit */            \
  X(Each)       /* (indices, body): a function of the Ranges among the indices, which it binds */                     \
  X(Attention)  /* (views...){Attending}: an Attend, with an Each for every operand and result */                     \
  X(Group)      /* (nodes...): evaluates them in order */                                                             \
  X(After)      /* (x, causes...): x, after the causes; of memory, the version that they or that iteration leave */    \
  X(Stage)      /* (scratch, fill): a copy, made again whenever an axis that it depends on moves */                   \
  /* Instructions. */                                                                                                 \
  X(Offset)     /* (memory, address): the memory from there on */                                                     \
  X(Words)      /* (memory): the same bytes, as u32 */                                                                \
  X(Splat)      /* (scalar) */                                                                                        \
  X(Lanes)      /* the vector 0, 1, 2 and so on */                                                                    \
  X(Stack)      /* (scalars...) */                                                                                    \
  X(Extract)    /* (vector){Slot} */                                                                                  \
  X(Swap)       /* (vector, vector){Permutation}: picks from the lanes of both */                                     \
  X(Shuffle)    /* (x, lane): x as another thread of the subgroup has it */                                           \
  X(Place)      /* {Position}: which core, block or thread this is */                                                 \
  X(Barrier)    /* for the workgroup */                                                                               \
  X(Registers)  /* (scratch){Run}: as one operand of a Machine */                                                     \
  X(TileMap)    /* (buffer, start, extents, strides){TileBox}: an array, as a copy engine knows it */                 \
  X(Machine)    /* (operands...){Intrinsic}: an effect, unless it has a type */                                       \
  X(Function)   /* (result, operands...){Named} */                                                                    \
  X(Call)       /* (function, arguments...) */
// clang-format on

enum class Op : uint8_t {
#define MIND_ENUMERATOR(name) name,
  MIND_OPS(MIND_ENUMERATOR)
#undef MIND_ENUMERATOR
};

inline constexpr int op_count = static_cast<int>(Op::Call) + 1;

std::string_view name_of(Op op);

constexpr bool is_elementwise(Op op) { return op >= Op::Neg && op <= Op::Threefry; }
constexpr bool is_comparison(Op op) { return op >= Op::Less && op <= Op::Equal; }
constexpr bool is_conversion(Op op) { return op >= Op::Cast && op <= Op::Truncate; }
constexpr bool is_view(Op op) { return op >= Op::Reshape && op <= Op::Pad; }
constexpr bool is_tensor_op(Op op) { return op >= Op::Reshape && op <= Op::Detach; }
constexpr bool is_kernel_op(Op op) { return op >= Op::Buffer; }
constexpr bool is_memory(Op op) {
  return op == Op::Buffer || op == Op::Scratch || (op >= Op::After && op <= Op::Words);
}

/// Max and Min are absent: on floats, the order of their operands picks the sign of a zero.
constexpr bool is_commutative(Op op) {
  return op == Op::Add || op == Op::Mul || op == Op::And || op == Op::Or || op == Op::Xor || op == Op::Equal;
}

}  // namespace mind::uop
