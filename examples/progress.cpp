#include "progress.h"

#include <unistd.h>

#include <cstdio>
#include <utility>

namespace {

constexpr size_t width = 40;

size_t filled(size_t done, size_t total) { return done * width / total; }

}  // namespace

Progress::Progress(std::string label) : label_(std::move(label)), terminal_(isatty(STDERR_FILENO) != 0) {
  std::fflush(stdout);  // Keeps the two streams in order when they go to one file.
}

void Progress::show(size_t done, size_t total) const { terminal_ ? redraw(done, total) : extend(done, total); }

double Progress::seconds() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

void Progress::redraw(size_t done, size_t total) const {
  if (done == total) {
    std::fputs("\r\033[K", stderr);
  } else if (done == 1 || filled(done, total) > filled(done - 1, total)) {
    std::string bar(filled(done, total), '#');
    bar.resize(width, '.');
    std::fprintf(stderr, "\r%s [%s] %zu/%zu  %.1f s", label_.c_str(), bar.c_str(), done, total, seconds());
  }
}

void Progress::extend(size_t done, size_t total) const {
  if (done == 1) std::fprintf(stderr, "%s [", label_.c_str());
  std::fputs(std::string(filled(done, total) - filled(done - 1, total), '#').c_str(), stderr);
  if (done == total) std::fputs("]\n", stderr);
}
