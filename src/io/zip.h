// Zip archives, as far as .npz files need them: members that are stored or deflated, and zip64.
#pragma once

#include <initializer_list>
#include <vector>

#include "io/array.h"
#include "support/atomic_file.h"

namespace mind::io {

inline constexpr size_t most_members = 1 << 24;

struct ZipMember {
  std::string name;
  Source packed;
  bool deflated;
  /// Of the contents, as the archive claims.
  uint64_t size;
  uint32_t checksum;

  /// Fails unless the claims are true. It needs little memory.
  void verify() const;
  /// At most the first `limit` bytes of the contents. What was deflated is put in `buffer`.
  Source unpack(uint64_t limit, std::string& buffer) const;
};

/// The members lie within the file, and apart from each other.
std::vector<ZipMember> read_zip(const Source& file);

/// Always zip64, so that nothing depends on size. The same contents give the same bytes.
class ZipWriter {
 public:
  ZipWriter(support::AtomicFile& file, bool deflates) : file_(file), deflates_(deflates) {}
  /// The contents are the parts, joined.
  void add(const std::string& name, std::initializer_list<std::string_view> parts);
  void finish();

 private:
  support::AtomicFile& file_;
  bool deflates_;
  std::string directory_;
  uint64_t count_ = 0;
};

}  // namespace mind::io
