// A progress bar on stderr.
#pragma once

#include <chrono>
#include <cstddef>
#include <string>

/// On a terminal it is redrawn in place, and erased at the end. Elsewhere it is one line that only grows.
class Progress {
 public:
  explicit Progress(std::string label);

  /// Call it after each step, with `done` from 1 to `total`.
  void show(size_t done, size_t total) const;
  /// Since it was made.
  double seconds() const;

 private:
  void redraw(size_t done, size_t total) const;
  void extend(size_t done, size_t total) const;

  std::string label_;
  bool terminal_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};
