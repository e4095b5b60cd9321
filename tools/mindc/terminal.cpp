#include "terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <bit>
#include <cstdio>

#include "support/environment.h"
#include "support/format.h"

namespace mindc {
namespace {

using mind::support::environment;

constexpr const char* erase_line = "\r\x1b[K";

/// The bytes of the first character if it is harmless, and else 0.
size_t harmless_length(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  const size_t length = std::countl_one(first);
  if (length == 0) return first >= ' ' && first != 0x7f ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  char32_t code = first & (0x7f >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  const auto within = [&](char32_t low, char32_t high) { return code >= low && code <= high; };
  const char32_t least = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;  // below 0xa0 are the controls of C1
  const bool reorders = within(0x200e, 0x200f) || within(0x2028, 0x202e) || within(0x2066, 0x2069);
  return within(least, 0x10ffff) && !within(0xd800, 0xdfff) && !reorders ? length : 0;
}

/// MIND_DEBUG writes its own lines there.
bool stderr_takes_progress() {
  return isatty(STDERR_FILENO) == 1 && environment("TERM") != "dumb" && environment("MIND_DEBUG").value_or("0") == "0";
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const size_t length = harmless_length(text);
    shown += length > 0 ? text.substr(0, length) : mind::support::text("\\x{:02x}", static_cast<uint8_t>(text[0]));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return shown;
}

Progress::Progress(std::string activity) : activity_(std::move(activity)) {
  if (!stderr_takes_progress()) return;
  draw();
  painter_ = std::thread([this] {
    std::unique_lock lock(mutex_);
    while (!finishing_.wait_for(lock, std::chrono::milliseconds(100), [this] { return finished_; })) draw();
  });
}

Progress::~Progress() {
  if (!painter_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    finished_ = true;
  }
  finishing_.notify_one();
  painter_.join();
  (void)std::fputs(erase_line, stderr);
}

void Progress::show(std::string activity) {
  const std::lock_guard lock(mutex_);
  activity_ = std::move(activity);
}

void Progress::draw() const {
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  std::string line = mind::support::text("{}... {:.1f} s", activity_, seconds);
  // A line that wrapped could not be erased.
  winsize size{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) line = line.substr(0, size.ws_col - 1);
  (void)std::fputs((erase_line + line).c_str(), stderr);
}

}  // namespace mindc
