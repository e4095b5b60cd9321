#include "dist/call.h"

#include <array>
#include <bit>
#include <numeric>
#include <sstream>

#include "support/format.h"

namespace mind::dist {

size_t Part::elements() const { return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies()); }

std::string Call::description() const {
  constexpr std::array kinds{"all_reduce",
                             "broadcast",
                             "all_gather",
                             "reduce_scatter",
                             "barrier",
                             "its first collective on a GPU",
                             "the end of its program"};
  constexpr std::array combinations{"sum", "mean", "product", "max", "min"};
  std::ostringstream text;
  text << kinds.at(static_cast<size_t>(kind));
  if (kind == Kind::all_reduce || kind == Kind::reduce_scatter)
    text << " (" << combinations.at(static_cast<size_t>(combine)) << ")";
  if (kind == Kind::broadcast) text << " from rank " << root;
  for (size_t i = 0; i < parts.size() && kind < Kind::barrier; ++i) {
    text << (i == 0 ? " of " : ", ") << parts[i].dtype << '[' << support::join(parts[i].shape) << ']';
  }
  return text.str() + (is_on_gpu ? " on a GPU" : "");
}

std::vector<detail::EffectArgument> arguments_for(const Request& request, const std::vector<Tensor>& read,
                                                  const std::vector<Tensor>& changed) {
  std::vector<detail::EffectArgument> arguments{
      {static_cast<int>(request.kind)}, {static_cast<int>(request.combine)}, {request.root}, {request.age}};
  for (const std::vector<Tensor>* tensors : {&read, &changed}) {
    for (const Tensor& tensor : *tensors) {
      arguments.insert(arguments.end(),
                       {{0, tensor, tensors == &changed}, {static_cast<int>(tensor.dtype())}, {tensor.rank()}});
      for (const Dim& extent : tensor.shape()) arguments.push_back({extent});
    }
  }
  return arguments;
}

Call call_in(support::Effect::Slots slots) {
  Call call{{static_cast<Kind>(slots[1]), static_cast<Combine>(slots[2]), static_cast<int>(slots[3]),
             static_cast<int>(slots[4])}};
  for (slots = slots.subspan(5); !slots.empty(); slots = slots.subspan(3 + slots[2])) {
    const support::Effect::Slots shape = slots.subspan(3, slots[2]);
    call.parts.push_back(
        {std::bit_cast<std::byte*>(slots[0]), static_cast<DType>(slots[1]), {shape.begin(), shape.end()}});
  }
  return call;
}

}  // namespace mind::dist
