#include "property/program.h"

#include <algorithm>
#include <numeric>
#include <sstream>

#include "support/format.h"
#include "tensor/realize.h"
#include "tensor/thread_state.h"
#include "uop/evaluate.h"

namespace mind::property {
namespace {

using Dims = std::vector<Dim>;

int64_t greatest(const Dim& extent) { return detail::Access::extent(extent).bounds().max; }
int64_t least(const Dim& extent) { return detail::Access::extent(extent).bounds().min; }

int64_t capacity(const Shape& shape) {
  int64_t elements = 1;
  for (const Dim& extent : shape) elements *= std::max<int64_t>(greatest(extent), 1);
  return elements;
}

Dims dims_of(const Tensor& x) {
  const Shape shape = x.shape();
  return {shape.begin(), shape.end()};
}

bool is_symbolic(const Shape& shape) { return std::ranges::any_of(shape, &Dim::is_symbolic); }

/// Each step makes a value from `x` and whatever else it likes. One that doesn't suit `x` throws, and is passed over.
class Writer {
 public:
  Writer(uint64_t seed, const Tensors& arguments, int64_t most_elements, Steps steps, bool differentiates = false)
      : portable_(steps == Steps::portable),
        random_(seed),
        most_(random_.one_in(3) ? most_elements : most_elements / 30),
        edge_odds_(random_.pick({0, 0, 0, 300, 5})),
        differentiates_(random_.one_in(4) || differentiates) {
    for (const Tensor& argument : arguments) {
      add("argument", argument);
      std::ranges::copy_if(argument.shape(), std::back_inserter(symbols_), &Dim::is_symbolic);
    }
    if (arguments.empty()) fresh(shape(random_.between(1, 4), most_), dtype());
  }

  Program write() && {
    for (int steps = small(random_.one_in(8) ? 30 : 9); steps > 0;) steps -= attempt() ? 1 : 0;
    Tensors outputs{results_.back()};
    while (random_.one_in(2)) outputs.push_back(random_.pick(results_));
    const Tensors derivatives = gradients(outputs[0]);
    outputs.insert(outputs.end(), derivatives.begin(), derivatives.end());
    listing_ << "return " << support::join(outputs, ", ", [&](const Tensor& x) { return name_of(x); });
    return {outputs, listing_.str(), derivatives.size()};
  }

 private:
  struct Step {
    const char* name;
    Tensor (Writer::*make)(const Tensor&);
  };

  bool attempt() {
    const Step step = random_.pick<Step>({
        {"reshape", &Writer::reshape}, {"permute", &Writer::permute},     {"expand", &Writer::expand},
        {"slice", &Writer::slice},     {"flip", &Writer::flip},           {"pad", &Writer::pad},
        {"concat", &Writer::concat},   {"cast", &Writer::cast},           {"unary", &Writer::unary},
        {"binary", &Writer::binary},   {"binary", &Writer::binary},       {"where", &Writer::where},
        {"reduce", &Writer::reduce},   {"reduce", &Writer::reduce},       {"along", &Writer::along},
        {"matmul", &Writer::matmul},   {"matmul", &Writer::matmul},       {"conv2d", &Writer::conv2d},
        {"pool", &Writer::pool},       {"normalize", &Writer::normalize}, {"index", &Writer::index},
        {"update", &Writer::update},   {"branch", &Writer::branch},       {"recompute", &Writer::recompute},
    });
    const Tensor x = random_.one_in(4) || results_.empty() ? random_.pick(values_) : results_.back();
    try {
      const Tensor y = (this->*step.make)(x);
      if (capacity(y.shape()) > std::max(most_, capacity(x.shape())) || y.rank() > 5) return false;
      results_.push_back(add(support::text("{}({})", step.name, name_of(x)), y));
      return true;
    } catch (const ShapeError&) {
      return false;
    } catch (const DTypeError&) {
      return false;
    }
  }

  Tensors gradients(const Tensor& y) {
    if (parameters_.empty()) return {};
    const Tensor loss = sum(y * random_tensor(random_, y.shape(), f32));
    if (!detail::cell_of(detail::graph_of(loss)).tracked) return {};
    Tensors all = grad(loss, parameters_);
    for (size_t i = 0; i < all.size(); ++i) add(support::text("grad({})", name_of(parameters_[i])), all[i]);
    return all;
  }

  std::string name_of(const Tensor& x) const {
    const auto found = std::ranges::find(values_, detail::graph_of(x), &detail::graph_of);
    return support::text("%{}", found - values_.begin());
  }

  Tensor add(const std::string& origin, const Tensor& x) {
    listing_ << '%' << values_.size() << ' ' << x.dtype() << x.shape() << " = " << origin << '\n';
    return values_.emplace_back(x);
  }

  Tensor fresh(const Shape& shape, DType dtype) {
    const Tensor x = random_tensor(random_, shape, dtype, portable_ && uop::is_float(dtype) ? 0 : edge_odds_);
    if (!differentiates_ || !uop::is_float(dtype) || is_symbolic(shape)) return add("data", x);
    return add("param", parameters_.emplace_back(param(x)));
  }

  /// An earlier value of this shape, or a new one, which may be broadcast.
  Tensor partner(const Tensor& x) {
    for (const Tensor& other : random_.shuffled(values_)) {
      if (other.shape() == x.shape() && random_.one_in(2)) return other;
    }
    Dims dims = dims_of(x);
    for (Dim& extent : dims) extent = random_.one_in(3) ? 1 : extent;
    return fresh(dims, random_.one_in(5) ? dtype() : x.dtype());
  }

  /// Perhaps stored the other way round.
  Tensor matrices(Dims dims, DType dtype) {
    if (dims.size() < 2 || random_.one_in(2)) return fresh(dims, dtype);
    std::swap(dims.end()[-1], dims.end()[-2]);
    return fresh(dims, dtype).transpose(-1, -2);
  }

  DType dtype() {
    const DType drawn = random_.one_in(3) ? random_.dtype() : f32;
    return portable_ && drawn == f64 ? i64 : drawn;
  }

  /// An operand of a product. The product's gradient is one too, and is rounded by way of the product.
  Tensor factor(const Tensor& x) const { return portable_ ? coarse(x) : x; }
  Tensor product(const Tensor& x) const { return differentiates_ ? factor(x) : x; }

  int axis(const Tensor& x) { return random_.below(std::max(x.rank(), 1)); }
  int small(int most) { return 1 + random_.below(most); }
  int64_t room(const Tensor& x) const { return std::max<int64_t>(most_ / capacity(x.shape()), 1); }

  Dim extent(int64_t most) {
    const Dim symbol = symbols_.empty() || !random_.one_in(3) ? Dim(0) : random_.pick(symbols_);
    return symbol.is_symbolic() && greatest(symbol) <= most ? symbol : random_extent(random_, most);
  }

  Dims shape(int64_t rank, int64_t most) {
    Dims dims;
    while (std::ssize(dims) < rank) dims.push_back(extent(most / capacity(dims)));
    return random_.shuffled(dims);
  }

  std::vector<int> axes(const Tensor& x, int count) {
    std::vector<int> all(x.rank());
    std::iota(all.begin(), all.end(), 0);
    all = random_.shuffled(all);
    all.resize(std::min(count, x.rank()));
    return all;
  }

  /// Deals the factors of the extents out anew.
  Tensor regrouped(const Tensor& x, int rank) {
    Dims dims(rank, 1);
    const auto deal = [&](const Dim& factor) {
      Dim& extent = dims[random_.below(rank)];
      extent = extent * factor;
    };
    for (Dim extent : x.shape()) {
      for (const int factor : {2, 2, 2, 3, 3, 5, 7, 11}) {
        if (extent.is_symbolic() || extent == 0 || extent.value() % factor != 0) continue;
        deal(factor);
        extent = extent / factor;
      }
      deal(extent);
    }
    return x.reshape(dims);
  }

  Tensor reshape(const Tensor& x) { return regrouped(x, small(4)); }
  Tensor permute(const Tensor& x) { return x.permute(axes(x, x.rank())); }
  Tensor flip(const Tensor& x) { return x.flip(axes(x, small(2))); }
  Tensor cast(const Tensor& x) { return x.cast(dtype()); }

  Tensor expand(const Tensor& x) {
    Dims dims = dims_of(x);
    const auto added = dims.insert(dims.begin() + random_.between(0, x.rank()), 1);
    const Tensor ranked = x.reshape(dims);
    *added = extent(room(x));
    return ranked.expand(dims);
  }

  Tensor slice(const Tensor& x) {
    const int along = axis(x);
    const int64_t start = random_.between(-2, 3), length = x.rank() > 0 ? greatest(x.size(along)) : 0;
    const int64_t stop = random_.pick({length, length, int64_t{-1}, length / 2 + 1});
    return x.slice(along, start < 0 ? length / 3 : start, stop, random_.pick({1, 1, 2, 3}));
  }

  Tensor pad(const Tensor& x) {
    std::vector<std::pair<int64_t, int64_t>> amounts(x.rank());
    for (const int along : axes(x, small(2))) amounts[along] = {random_.between(-1, 3), random_.pick({-1, 0, 1, 2, 9})};
    return mind::pad(x, amounts, random_.below(2));
  }

  Tensor concat(const Tensor& x) {
    const int along = axis(x);
    Tensors parts{x};
    for (int more = small(3); more > 0 && x.rank() > 0; --more) {
      Dims dims = dims_of(x);
      dims[along] = extent(room(x) * std::max<int64_t>(greatest(dims[along]), 1));
      parts.push_back(random_.one_in(3) ? x : fresh(dims, x.dtype()));
    }
    return mind::concat(random_.shuffled(parts), along);
  }

  Tensor unary(const Tensor& x) {
    if (portable_)
      return random_.pick<Tensor (*)(const Tensor&)>({operator-, operator~, abs, floor, ceil, round, relu})(x);
    return random_.pick<Tensor (*)(const Tensor&)>({operator-, operator~, exp, log, sqrt, rsqrt, sin, cos, tanh, erf,
                                                    abs, floor, ceil, round, sigmoid, relu, relu, elu, gelu})(x);
  }

  Tensor binary(const Tensor& x) {
    if (!portable_ && random_.one_in(20)) return pow(x, partner(x));
    using Function = Tensor (*)(const Operand&, const Operand&);
    const Function divide = portable_ ? Function(floor_div) : Function(operator/);
    const auto apply =
        random_.pick<Function>({operator+, operator+, operator+, operator-, operator-, operator*, operator*, operator*,
                                divide, operator%, operator<, operator>=, operator==, operator&, operator|, operator^,
                                floor_div, maximum, minimum});
    const Operand other = random_.one_in(4) ? Operand(random_.between(-1, 3)) : Operand(partner(x));
    return random_.one_in(2) ? apply(x, other) : apply(other, x);
  }

  Tensor where(const Tensor& x) {
    const Tensor test = random_.one_in(2) ? partner(x) > 0 : arange(x.rank() > 0 ? x.size(-1) : 1) % 3 < 2;
    return mind::where(test, x, partner(x));
  }

  /// Often combined with its own operand again, as a norm is.
  Tensor reduce(const Tensor& x) {
    using Function = Tensor (*)(const Tensor&, const Axes&, bool);
    const Function apply = portable_ ? random_.pick<Function>({sum, sum, max, min})
                                     : random_.pick<Function>({sum, sum, sum, prod, mean, max, min, var, logsumexp});
    const std::vector<int> over = axes(x, random_.pick({1, 1, 1, 2, 2, 5}));
    return random_.one_in(3) ? x - apply(x, over, true) : apply(x, over, random_.one_in(2));
  }

  Tensor along(const Tensor& x) {
    const auto apply = random_.pick<Tensor (*)(const Tensor&, int)>({argmax, argmin, cumsum, cumsum});
    return apply(x, axis(x));
  }

  Tensor normalize(const Tensor& x) {
    if (portable_) return x - max(x, axis(x), true);
    if (random_.one_in(3)) return layer_norm(x);
    return random_.one_in(2) ? softmax(x, axis(x)) : log_softmax(x, axis(x));
  }

  Tensor matmul(const Tensor& given) {
    const Tensor x = factor(given.rank() == 0 ? given.reshape({1}) : given);
    if (x.rank() >= 2 && greatest(x.size(-2)) <= 100 && random_.one_in(6)) {
      return product(mind::matmul(x, x.transpose(-1, -2)));
    }
    const bool left = random_.one_in(2);
    const Dim depth = x.size(left || x.rank() == 1 ? -1 : -2);
    const int64_t length = std::max<int64_t>(greatest(depth), 1);
    const Dim other = extent(std::min({room(x) * length, room(x) * 100, std::max<int64_t>(2 * most_ / length, 1)}));
    Dims dims = left ? Dims{depth, other} : Dims{other, depth};
    if (x.rank() > 2 && random_.one_in(2)) dims.insert(dims.begin(), x.size(-3));
    const Tensor y = factor(matrices(random_.one_in(8) ? Dims{depth} : dims, x.dtype()));
    return product(left ? mind::matmul(x, y) : mind::matmul(y, x));
  }

  Tensor conv2d(const Tensor& given) {
    const Tensor x = given.rank() == 4 ? given : regrouped(given, 4);
    const int groups = x.size(1) % 2 == 0 && random_.one_in(3) ? 2 : 1;
    const Dims dims{groups * random_.pick({1, 2, 3, 8, 17}), x.size(1) / groups, small(3), small(3)};
    const ConvOptions options{{small(2), small(3)}, {random_.below(3), random_.below(2)}, {1, small(2)}, groups};
    if (capacity(dims) > most_) throw ShapeError("too many weights");
    return product(mind::conv2d(factor(x), factor(fresh(dims, x.dtype())), options));
  }

  Tensor pool(const Tensor& x) {
    const Axes kernel{small(3), small(3)};
    const PoolOptions options{random_.one_in(2) ? kernel : Axes{small(2), small(3)}, {0, kernel[1] / 2}};
    return !portable_ && random_.one_in(3) ? avg_pool2d(x, kernel, options) : max_pool2d(x, kernel, options);
  }

  Tensor indices_into(const Tensor& x, int along, bool list) {
    if (x.rank() == 0 || least(x.size(along)) == 0) throw ShapeError("nothing to index");
    Dims dims = list ? Dims{1} : dims_of(x);
    dims[list ? 0 : along] = extent(room(x) * greatest(x.size(along)));
    // The check of the indices is computed with the next value that is read, and only a trace can give it the symbols.
    const bool symbolic = is_symbolic(dims) || x.size(along).is_symbolic();
    if (symbolic && detail::current_trace_id() == 0) throw ShapeError("no symbols outside a trace");
    return random_tensor(random_, dims, i64, 2) % (x.size(along) * 2) - x.size(along);
  }

  Tensor index(const Tensor& x) {
    const int along = axis(x);
    return random_.one_in(2) ? take(x, indices_into(x, along, true), along)
                             : gather(x, along, indices_into(x, along, false));
  }

  Tensor update(const Tensor& x) {
    const int along = axis(x);
    const Tensor indices = indices_into(x, along, false);
    if (random_.one_in(3)) {
      Tensor changed = x.detach();
      const int64_t length = least(x.size(along)), count = random_.between(1, length);
      changed.assign_slice(along, random_.between(0, length - count), x.flip(along).slice(along, 0, count));
      return changed;
    }
    const Tensor source = random_.one_in(2) ? gather(x, along, indices.flip(along)) : fresh(indices.shape(), x.dtype());
    return random_.one_in(2) ? scatter(x, along, indices, source) : scatter_add(x, along, indices, source);
  }

  /// A few steps that are not listed, and that end in the shape and type of `x`.
  Tensor detour(const Tensor& x) {
    Tensor y = x;
    for (int steps = random_.below(3); steps > 0; --steps) {
      y = (this->*random_.pick({&Writer::binary, &Writer::normalize, &Writer::flip, &Writer::update, &Writer::branch}))(
          y);
    }
    return y.cast(x.dtype());
  }

  Tensor branch(const Tensor& x) {
    const Tensor predicate = sum(random_.pick(values_) > 0) % 2 == 0;
    return cond(predicate, [&] { return detour(x); }, [&] { return detour(x); });
  }

  Tensor recompute(const Tensor& x) {
    return mind::recompute([&] { return detour(x); });
  }

  bool portable_;
  Random random_;
  int64_t most_;
  int edge_odds_;
  bool differentiates_;
  Dims symbols_;
  Tensors values_, results_, parameters_;
  std::ostringstream listing_;
};

}  // namespace

Program random_program(uint64_t seed, const Tensors& arguments, int64_t most_elements, Steps steps) {
  return Writer(seed, arguments, most_elements, steps).write();
}

Program random_program_with_gradients(uint64_t seed, int64_t most_elements, Steps steps) {
  for (Random seeds(seed);;) {
    Program program = Writer(seeds.next(), {}, most_elements, steps, true).write();
    if (program.gradient_count > 0) return program;
  }
}

Tensor coarse(const Tensor& x) { return x.dtype() == f32 ? x.cast(bf16).cast(f32) : x; }

int64_t random_extent(Random& random, int64_t most) {
  if (random.one_in(60)) return 0;
  const int64_t seam = random.pick({8, 16, 32, 32, 64, 128, 256, 256, 512, 1024, 1024, 2048, 16384, 17408, 40960});
  const int64_t extent = random.one_in(2) ? seam + random.pick({-3, -1, 0, 0, 0, 1, 7})
                                          : random.pick({1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 11, 12, 13, 28, 37, 100});
  return extent <= most ? extent : random.between(1, std::clamp<int64_t>(most, 1, 70));
}

Tensor random_tensor(Random& random, const Shape& shape, DType dtype, int edge_odds) {
  std::vector<int64_t> extents;
  int64_t count = 1;
  for (const Dim& extent : shape) count *= extents.emplace_back(greatest(extent));
  const Elements values = random.values(dtype, count, edge_odds);
  Elements packed(count);
  for (int64_t i = 0; i < count; ++i) uop::write_element(packed.data(), dtype, i, values[i]);
  Tensor x = detail::from_host(packed.data(), count, dtype, extents);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (shape[axis].is_symbolic()) x = x.slice(axis, 0, shape[axis]);
  }
  return x;
}

Elements elements_of(const Tensor& tensor) {
  Elements packed(tensor.numel()), values(tensor.numel());
  detail::download(detail::graph_of(tensor), packed.data());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = uop::read_element(packed.data(), tensor.dtype(), i);
  return values;
}

std::string difference(const Elements& actual, const Elements& expected, DType dtype) {
  if (actual.size() != expected.size()) return support::text("{} elements, not {}", actual.size(), expected.size());
  const auto same = [&](uop::Bits a, uop::Bits b) { return same_bits(a, b, dtype); };
  const auto [wrong, right] = std::ranges::mismatch(actual, expected, same);
  if (wrong == actual.end()) return "";
  const auto show = [&](uop::Bits bits) {
    return support::text("{} ({:#x})", uop::to_scalar(bits, dtype).as<double>(), bits);
  };
  return support::text("element {} of {} is {}, not {}", wrong - actual.begin(), actual.size(), show(*wrong),
                       show(*right));
}

}  // namespace mind::property
