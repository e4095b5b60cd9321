#include "support/stop.h"

#include <algorithm>

#include "mind/error.h"
#include "support/format.h"

namespace mind::support {

Stop Stop::restarted(int64_t least_ms) const {
  Stop fresh = *this;
  fresh.least_ms_ = least_ms;
  fresh.start_ = Clock::now();
  return fresh;
}

bool Stop::is_late() const {
  return (Clock::now() - start_) / std::chrono::milliseconds(1) >= std::max(limit_ms_, least_ms_);
}

void Stop::give_up(const char* work) const {
  if (cancellations() != seen_) fail<CancelledError>("{} was cancelled", work);
  fail<LimitError>("{} took longer than timeout_ms = {}", work, limit_ms_);
}

}  // namespace mind::support
