// Values as bytes, for the keys and the entries of the disk cache. A graph is written by its structure alone.
#pragma once

#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "uop/target.h"
#include "uop/uop.h"

namespace mind::exec {

template <class T>
concept PlainValue = std::is_arithmetic_v<T> || std::is_enum_v<T>;
template <class T>
concept TupleLike = requires { std::tuple_size<T>::value; };
template <class T>
concept Record = requires(const T& value) { value.fields(); };

/// Takes numbers, graphs, targets, records, and containers and tuples of them.
class Writer {
 public:
  template <class... Values>
  Writer& operator()(const Values&... values) {
    (write(values), ...);
    return *this;
  }
  const std::string& bytes() const { return bytes_; }

 private:
  void write(const uop::UOp& graph);
  void write(const uop::Target& target);
  void write(const std::string& text);
  template <class T>
  void write(const T& value) {
    if constexpr (PlainValue<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (TupleLike<T>) {
      std::apply([this](auto&... items) { (*this)(items...); }, value);
    } else if constexpr (Record<T>) {
      write(value.fields());
    } else {
      write(value.size());
      for (const auto& item : value) write(item);
    }
  }

  std::string bytes_;
};

/// Reads what a Writer was given, in the same order. Its graphs are kernels, or parts of them. Throws Error where the
/// bytes run out, pass a limit, or hold what no Writer would write.
class Reader {
 public:
  explicit Reader(std::string_view bytes);

  template <class... Values>
  void operator()(Values&... values) {
    (read(values), ...);
  }

 private:
  std::string_view take(size_t bytes);
  size_t take_count();
  void read(uop::UOp& graph);
  void read(std::string& text);
  void read(bool& truth);
  template <class T>
  void read(T& value) {
    if constexpr (PlainValue<T>) {
      take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    } else if constexpr (TupleLike<T>) {
      std::apply([this](auto&... items) { (*this)(items...); }, value);
    } else if constexpr (Record<T>) {
      std::apply([this]<class... Fields>(const Fields&... fields) { (*this)(const_cast<Fields&>(fields)...); },
                 value.fields());
    } else {
      for (size_t count = take_count(); count > 0; --count) read_item(value);
    }
  }
  template <class Container>
  void read_item(Container& items) {
    if constexpr (requires { typename Container::mapped_type; }) {
      typename Container::key_type key{};
      read(key);
      read(items[key]);
    } else {
      read(items.emplace_back());
    }
  }

  std::string_view rest_;
  size_t items_ = 0;
};

}  // namespace mind::exec
