// Divides large blocks of a device's memory into parts, and joins those again when they are free.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "device/device.h"

namespace mind::device {

/// Only keeps the books. Parts start at multiples of 512 bytes from their segment.
class Segments {
 public:
  /// How much to acquire for a part that fits nowhere.
  static size_t segment_for(size_t bytes);

  /// Adds a segment of `size`, whose start is taken as a part of `bytes`.
  void add(Address segment, size_t size, size_t bytes);
  /// The best fit, or 0. A part keeps its whole segment from being freed, so only as a last resort does it come from
  /// one that is many times as large.
  Address take(size_t bytes, bool last_resort);
  void give_back(Address address);
  /// Forgets the segments of which nothing is taken, and returns them.
  std::vector<Address> remove_idle();

  size_t free_bytes() const { return free_bytes_; }

 private:
  struct Part {
    size_t bytes;
    Address segment;
    size_t segment_bytes;
  };
  using Parts = std::map<Address, Part>;

  void shorten(Parts::iterator part, size_t bytes);
  void mark_free(Parts::iterator part);
  /// False if it was not free.
  bool mark_taken(Parts::iterator part);

  Parts parts_;
  /// The length and the address of each free part. No two of a segment are neighbours.
  std::set<std::pair<size_t, Address>> free_;
  size_t free_bytes_ = 0;
};

}  // namespace mind::device
