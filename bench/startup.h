// A whole process that prints one small product.
#pragma once

#include "workload.h"

namespace mind::bench {

/// Given this option alone, the program prints `small_product` and ends.
constexpr const char* print_product_option = "--print-product";
Tensor small_product();

/// A call runs this program with that option, and with a kernel cache that is empty or has seen such a run.
Workload startup(bool warm);

}  // namespace mind::bench
