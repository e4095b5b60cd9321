// What a person at a terminal sees besides the results.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace mindc {

/// Writes as `\xNN` the bytes that a terminal might obey: control characters, marks that reorder text or end a line,
/// and whatever is not UTF-8.
std::string printable(std::string_view text);

/// A line on stderr that says what is being done, and for how long. It is erased at the end. Only a terminal gets it.
class Progress {
 public:
  explicit Progress(std::string activity);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Appears within a tenth of a second.
  void show(std::string activity);

 private:
  void draw() const;

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::mutex mutex_;
  std::condition_variable finishing_;
  std::string activity_;
  bool finished_ = false;
  std::thread painter_;
};

}  // namespace mindc
