#include "printing.h"

#include "support/format.h"

namespace mindc {

using namespace mind;
using support::text;

std::string counted(size_t count, const char* thing) { return text("{} {}{}", count, thing, count == 1 ? "" : "s"); }

std::string as_duration(double seconds) {
  if (seconds >= 1) return text("{:.2f} s", seconds);
  return seconds >= 1e-3 ? text("{:.2f} ms", seconds * 1e3) : text("{:.1f} us", seconds * 1e6);
}

std::string as_size(double bytes) {
  if (bytes >= 0x1p30) return text("{:.1f} GiB", bytes / 0x1p30);
  if (bytes >= 0x1p20) return text("{:.1f} MiB", bytes / 0x1p20);
  return bytes >= 0x1p10 ? text("{:.1f} KiB", bytes / 0x1p10) : counted(bytes, "byte");
}

void print_weights(const std::vector<TensorSpec>& weights) {
  size_t elements = 0, bytes = 0;
  for (const TensorSpec& weight : weights) {
    size_t count = 1;
    for (const AxisSpec& axis : weight.shape) count *= axis.extent;
    elements += count;
    bytes += count * element_size(weight.dtype);
  }
  print_line("weights  ", counted(weights.size(), "tensor"), ", ", counted(elements, "element"), ", ", as_size(bytes));
}

}  // namespace mindc
