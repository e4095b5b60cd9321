// A mutex for state that the child of a fork goes on using.
#pragma once

#include <mutex>

namespace mind::support {

/// `fork` waits until it holds every one of these, so the child finds them unlocked and what they guard consistent.
/// A thread must not fork while it holds one.
class ForkSafeMutex : public std::mutex {
 public:
  ForkSafeMutex();
  ~ForkSafeMutex();
};

}  // namespace mind::support
