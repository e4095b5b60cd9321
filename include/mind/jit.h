// Tracing a function once and replaying its kernels. docs/semantics.md has the rules.
#pragma once

#include <bit>
#include <functional>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "mind/prepared_call.h"
#include "mind/tensor.h"

namespace mind {

/// An axis of an argument whose extent may be anything from `min` to `max` without a new trace.
struct DynamicAxis {
  /// Counts the tensors among the arguments, from 0.
  int argument = 0;
  int axis = 0;
  int64_t max = 0;
  int64_t min = 1;
  /// Axes of one name always have the same extent.
  std::string name = "n";
};

/// An argument that the function takes as a `Dim`, such as a position in a cache, and that it sees as a symbol.
struct DynamicDim {
  /// Counts the Dims among the arguments, from 0.
  int argument = 0;
  int64_t max = 0;
  int64_t min = 0;
  /// It always equals the axes and Dims of the same name. Empty: a symbol of its own.
  std::string name = {};
};

struct JitOptions {
  std::vector<DynamicAxis> dynamic = {};
  /// Beyond this many signatures, the one that was used least recently is dropped.
  size_t max_traces = 64;
  /// A Dim that is not listed is part of the signature.
  std::vector<DynamicDim> dynamic_dims = {};
};

namespace detail {

/// Arguments or results, flattened: their tensors, and the numbers that say how to put them together again.
struct Flat {
  std::vector<Tensor> tensors;
  std::vector<uint64_t> words;
  std::vector<Dim> dims = {};
  size_t next_tensor = 0, next_word = 0, next_dim = 0;
};

/// An empty Flat with the memory of the thread's last one, so that a replay allocates none.
struct RecycledFlat : Flat {
  RecycledFlat();
  RecycledFlat(const RecycledFlat&) = delete;
  RecycledFlat& operator=(const RecycledFlat&) = delete;
  ~RecycledFlat();
};

template <class T>
struct Codec {
  static_assert((std::is_arithmetic_v<T> || std::is_enum_v<T>) && sizeof(T) <= 8,
                "jit takes and returns tensors, Dims, numbers, enums, and vectors and tuples of them");
  static void write(const T& value, Flat& flat) {
    // The type counts too: a generic lambda may treat 1 and 1u differently.
    flat.words.push_back(sizeof(T) * 4 + (std::is_floating_point_v<T> ? 2 : 0) + (std::is_signed_v<T> ? 1 : 0));
    if constexpr (std::is_floating_point_v<T>) {
      flat.words.push_back(std::bit_cast<uint64_t>(static_cast<double>(value)));
    } else {
      flat.words.push_back(static_cast<uint64_t>(value));
    }
  }
  static T read(Flat& flat) {
    const uint64_t word = flat.words[(flat.next_word += 2) - 1];
    if constexpr (std::is_floating_point_v<T>) {
      return static_cast<T>(std::bit_cast<double>(word));
    } else {
      return static_cast<T>(word);
    }
  }
};

template <>
struct Codec<Tensor> {
  static void write(const Tensor& value, Flat& flat) { flat.tensors.push_back(value); }
  static Tensor read(Flat& flat) { return flat.tensors[flat.next_tensor++]; }
};

template <>
struct Codec<Dim> {
  static void write(const Dim& value, Flat& flat) { flat.dims.push_back(value); }
  static Dim read(Flat& flat) { return flat.dims[flat.next_dim++]; }
};

template <class T>
struct Codec<std::vector<T>> {
  static void write(const std::vector<T>& values, Flat& flat) {
    flat.words.push_back(values.size());
    for (const T& value : values) Codec<T>::write(value, flat);
  }
  static std::vector<T> read(Flat& flat) {
    std::vector<T> values;
    for (uint64_t count = flat.words[flat.next_word++]; count > 0; --count) values.push_back(Codec<T>::read(flat));
    return values;
  }
};

template <class Tuple, class... Items>
struct TupleCodec {
  static void write(const Tuple& values, Flat& flat) {
    std::apply([&](const auto&... value) { (Codec<Items>::write(value, flat), ...); }, values);
  }
  static Tuple read([[maybe_unused]] Flat& flat) { return Tuple{Codec<Items>::read(flat)...}; }
};
template <class... Items>
struct Codec<std::tuple<Items...>> : TupleCodec<std::tuple<Items...>, Items...> {};
template <class A, class B>
struct Codec<std::pair<A, B>> : TupleCodec<std::pair<A, B>, A, B> {};

/// Throws TraceError if a function changed a parameter that it took by reference, which its caller would never see.
void check_not_rebound(const Flat& before, const Flat& after);

/// The traces of one function, whatever its type.
class Traces {
 public:
  explicit Traces(JitOptions options);
  /// Replaces the arguments by the results.
  void call(Flat& arguments, const std::function<Flat(Flat)>& body) const;
  void warm_up(const Flat& arguments, const std::function<Flat(Flat)>& body) const;
  PreparedCall prepare(Flat examples, const std::function<Flat(Flat)>& body) const;
  void forbid_tracing(bool forbidden) const;
  void forget() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

template <class F>
class Traced {
 public:
  Traced(F function, JitOptions options)
      : function_(std::make_shared<F>(std::move(function))), traces_(std::move(options)) {}

  template <class... Arguments>
  auto operator()(const Arguments&... arguments) const {
    return call<std::decay_t<Arguments>...>(arguments...);
  }

  /// Traces, compiles and runs for arguments like these, but assigns nothing and takes no random numbers.
  template <class... Arguments>
  void warm_up(const Arguments&... arguments) const {
    traces_.warm_up(flattened(arguments...), body<std::decay_t<Arguments>...>());
  }

  /// For calls that are like this one, but in the caller's buffers. Numbers and fixed Dims keep these values.
  template <class... Arguments>
  [[nodiscard]] PreparedCall prepare(const Arguments&... examples) const {
    return traces_.prepare(flattened(examples...), body<std::decay_t<Arguments>...>());
  }

  /// A call that finds no trace then throws TraceError instead of making one. `warm_up` and `prepare` still trace.
  void forbid_tracing(bool forbidden = true) const { traces_.forbid_tracing(forbidden); }
  /// Frees the traces, and the weights that they have packed.
  void forget_traces() const { traces_.forget(); }

 protected:
  template <class... Parameters>
  using ResultFor = std::decay_t<std::invoke_result_t<F&, Parameters&...>>;

  template <class... Parameters, class... Arguments>
  auto call(const Arguments&... arguments) const {
    RecycledFlat flat;
    (Codec<Parameters>::write(arguments, flat), ...);
    traces_.call(flat, body<Parameters...>());
    if constexpr (!std::is_void_v<ResultFor<Parameters...>>) return Codec<ResultFor<Parameters...>>::read(flat);
  }

 private:
  template <class... Arguments>
  static Flat flattened(const Arguments&... arguments) {
    Flat flat;
    (Codec<std::decay_t<Arguments>>::write(arguments, flat), ...);
    return flat;
  }

  template <class... Parameters>
  auto body() const {
    return [this](Flat traced) {
      auto parameters = Codec<std::tuple<Parameters...>>::read(traced);
      Flat returned, after;
      if constexpr (std::is_void_v<ResultFor<Parameters...>>) {
        std::apply(*function_, parameters);
      } else {
        Codec<ResultFor<Parameters...>>::write(std::apply(*function_, parameters), returned);
      }
      Codec<std::tuple<Parameters...>>::write(parameters, after);
      check_not_rebound(traced, after);
      return returned;
    };
  }

  std::shared_ptr<F> function_;
  Traces traces_;
};

/// Stands for a Tensor parameter, for which a number may be passed.
struct TensorArgument : Tensor {
  TensorArgument(const Tensor& value) : Tensor(value) {}
  template <Number T>
  TensorArgument(T value) : Tensor(tensor(Scalar(value))) {}
};

/// For a function whose parameter types are known, so that arguments convert to them as in a plain call.
template <class F, class... Parameters>
class TypedTraced : Traced<F> {
  template <class Parameter>
  using Given = std::conditional_t<std::is_same_v<Parameter, Tensor>, TensorArgument, Parameter>;

 public:
  using Traced<F>::Traced;
  using Traced<F>::forbid_tracing;
  using Traced<F>::forget_traces;

  auto operator()(const Given<Parameters>&... arguments) const {
    return this->template call<Parameters...>(static_cast<const Parameters&>(arguments)...);
  }
  void warm_up(const Given<Parameters>&... arguments) const {
    Traced<F>::warm_up(static_cast<const Parameters&>(arguments)...);
  }
  [[nodiscard]] PreparedCall prepare(const Given<Parameters>&... examples) const {
    return Traced<F>::prepare(static_cast<const Parameters&>(examples)...);
  }
};

template <class F, class Result, class... Parameters>
TypedTraced<F, std::decay_t<Parameters>...> traced_type(const std::function<Result(Parameters...)>&);

}  // namespace detail

/// Returns a function that is called as `f` is. It traces `f` once for each signature, and from then on replays the
/// kernels with no C++ in between. It is copyable and thread-safe, and keeps the runtime that is current now. Calls
/// that assign a captured tensor take turns.
template <class F>
auto jit(F f, JitOptions options = {}) {
  if constexpr (requires { std::function(f); }) {
    return decltype(detail::traced_type<F>(std::function(f)))(std::move(f), std::move(options));
  } else {
    return detail::Traced<F>(std::move(f), std::move(options));
  }
}

}  // namespace mind
