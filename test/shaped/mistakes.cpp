// Compiles as it is. With MISTAKES defined, each line that is marked fails once, with that cause and those two numbers.
#include "mind/shaped.h"

#ifdef MISTAKES
#define EITHER(right, wrong) wrong
#else
#define EITHER(right, wrong) right
#endif

using namespace mind;

template <int64_t... extents>
Shaped<float, extents...> of();  // NOLINT(misc-use-internal-linkage): never defined

// Most results are used again, which must cause no second error.
// clang-format off
void mistakes() {  // NOLINT(misc-use-internal-linkage): never called
  const Shaped<float, dyn, 10> logits = relu(matmul(of<dyn, 784>(), of<EITHER(784, 256), 10>()) + of<10>());
  // fails: matmul: inner dimensions differ | 784 256
  (void)matmul(of<12, 2, 3>(), of<EITHER(12, 13), 3, 4>()).transpose<0, 2>();
  // fails: matmul: cannot broadcast the batches | 12 13
  (void)matmul(of<2, 3>(), of<3, 4>().cast<EITHER(float, double)>());
  // fails: element types differ | float double
  (void)matmul(exp(of<dyn, 14>() * of<EITHER(14, 15)>()), of<14, 2>());
  // fails: cannot broadcast | 14 15
  (void)where(of<16, 1>() > 0, of<EITHER(16, 17), 2>(), 0);
  // fails: cannot broadcast | 16 17
  (void)(of<4, 6>().reshape<EITHER(4, 5), 6>() + of<4, 6>());
  // fails: reshape: the numbers of elements differ | 24 30
  (void)of<5, 7>().reshape<dyn, EITHER(7, 11)>();
  // fails: reshape: no value of dyn | 35 11
  (void)(of<2, 3>().transpose<0, EITHER(1, 18)>() + of<3, 2>());
  // fails: transpose: the axis is out of range | 18 2
  (void)of<2, 3>().permute<1, EITHER(0, -1)>();
  // fails: an axis is named twice | 1 1
  (void)(sum<EITHER(2, 19)>(of<2, 3, 4>()) + of<2, 3>());
  // fails: reduction: the axis is out of range | 19 3
  (void)(concat<1>(of<20, 3>(), of<EITHER(20, 21), 4>()) + of<7>());
  // fails: concat: extents differ | 20 21
  (void)max_pool2d<2>(conv2d(of<dyn, 22, 8, 8>(), of<4, EITHER(22, 23), 3, 3>())).flatten<1>();
  // fails: convolution: the input's channels differ | 22 23
  (void)conv2d<1, 1>(of<1, 24, 24>(), of<4, 1, 3, EITHER(26, 27)>());
  // fails: the window is larger than the padded input | 27 26
  (void)linear(of<dyn, 28>(), of<5, EITHER(28, 29)>(), of<5>());
  // fails: linear: the input's features differ | 28 29
  const Shaped<float, EITHER(31, 32)> converted = of<31>();
  // fails: the shapes differ in an extent | 31 32
  converted.assign(of<EITHER(31, 33)>());
  // fails: the shapes differ in an extent | 33 32
}
