#include "io/zip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "mind/error.h"

namespace mind::io {
namespace {

constexpr std::string_view local_magic = "PK\x03\x04", entry_magic = "PK\x01\x02", end_magic = "PK\x05\x06",
                           end64_magic = "PK\x06\x06", locator_magic = "PK\x06\x07";
constexpr size_t end_size = 22, locator_size = 20;
constexpr uint16_t stored = 0, deflated = 8, encrypted_flag = 1, utf8_flag = 1 << 11, zip64_tag = 1, zip64_version = 45;
/// In place of a number that a zip64 record holds.
constexpr uint32_t see_zip64 = 0xffffffff;

/// Deflate's own: two bits can repeat 258 bytes.
constexpr uint64_t greatest_ratio = 1032;

/// Reads a record's fields in turn.
struct Cursor {
  const Source& source;
  uint64_t offset;
  const char* record;

  std::string_view take(uint64_t size) { return source.range(std::exchange(offset, offset + size), size, record); }
  template <class Integer>
  Integer next() {
    return source.number<Integer>(std::exchange(offset, offset + sizeof(Integer)), record);
  }
  void expect(std::string_view magic) {
    if (take(magic.size()) != magic) source.fail("{} is damaged, at offset {}", record, offset - magic.size());
  }
};

/// Each field is as wide as its type.
template <class... Integers>
std::string fields(Integers... values) {
  std::string bytes;
  (append_number(bytes, values), ...);
  return bytes;
}

uint32_t add_to_checksum(uint32_t checksum, std::string_view bytes) {
  return bytes.empty() ? checksum : crc32_z(checksum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

/// Raw deflate, in either direction.
class Stream {
 public:
  enum Direction : uint8_t { pack, unpack };
  /// Returns whether to go on.
  using Sink = std::function<bool(std::string_view)>;

  explicit Stream(Direction direction) : packs_(direction == pack) {
    const int status = packs_ ? deflateInit2(&state_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, 8, 0)
                              : inflateInit2(&state_, -MAX_WBITS);
    if (status != Z_OK) throw LimitError("zlib ran out of memory");
  }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { packs_ ? deflateEnd(&state_) : inflateEnd(&state_); }

  /// Whether the stream ended, and did so with the input.
  bool run(std::string_view input, bool is_last, const Sink& sink) {
    constexpr size_t most_at_once = 1 << 30;  // zlib counts in 32 bits
    std::string output(64 << 10, '\0');
    for (int status = Z_OK; status == Z_OK;) {
      const size_t given = std::min(input.size(), most_at_once);
      state_.next_in = reinterpret_cast<const Bytef*>(input.data());
      state_.avail_in = given;
      state_.next_out = reinterpret_cast<Bytef*>(output.data());
      state_.avail_out = output.size();
      status = packs_ ? deflate(&state_, is_last && given == input.size() ? Z_FINISH : Z_NO_FLUSH)
                      : inflate(&state_, Z_NO_FLUSH);
      input.remove_prefix(given - state_.avail_in);
      if (!sink({output.data(), output.size() - state_.avail_out})) return false;
      if (status == Z_STREAM_END) return input.empty();
    }
    return false;
  }

 private:
  z_stream state_ = {};
  bool packs_;
};

struct Directory {
  uint64_t count, size, offset;
};

Directory find_directory(const Source& file) {
  constexpr size_t longest_comment = 0xffff;
  const size_t tail = file.bytes.size() - std::min(file.bytes.size(), end_size + longest_comment);
  const size_t found = file.bytes.substr(tail).rfind(end_magic, file.bytes.size() - tail - end_size);
  if (found == std::string_view::npos) {
    if (file.bytes.starts_with(local_magic)) file.fail("truncated or damaged: the zip archive has no directory");
    file.reject_other_formats();
    file.fail("it is not a zip archive, as an .npz file is");
  }
  const size_t end = tail + found;
  Cursor record{file, end + 10, "the zip archive's last record"};
  const Directory narrow{record.next<uint16_t>(), record.next<uint32_t>(), record.next<uint32_t>()};
  record.take(record.next<uint16_t>());  // the comment
  if (end < locator_size || !file.bytes.substr(end - locator_size).starts_with(locator_magic)) return narrow;

  Cursor wide{file, file.number<uint64_t>(end - locator_size + 8, "the zip64 locator"), "the zip64 record"};
  wide.expect(end64_magic);
  wide.take(28);  // its size, versions and disks
  return {wide.next<uint64_t>(), wide.next<uint64_t>(), wide.next<uint64_t>()};
}

/// The zip64 field holds, in this order, those of the numbers that needed it.
void widen(const Source& extras, std::initializer_list<uint64_t*> numbers) {
  for (Cursor field{extras, 0, "an extra field"}; field.offset + 4 <= extras.bytes.size();) {
    const auto tag = field.next<uint16_t>();
    const Source contents{extras.name, field.take(field.next<uint16_t>()), nullptr};
    Cursor wide{contents, 0, "the zip64 field"};
    for (uint64_t* number : numbers) {
      if (tag == zip64_tag && *number == see_zip64) *number = wide.next<uint64_t>();
    }
  }
}

ZipMember read_member(const Source& file, Cursor& entry) {
  entry.expect(entry_magic);
  entry.take(4);  // versions
  const auto flags = entry.next<uint16_t>(), method = entry.next<uint16_t>();
  entry.take(4);  // the time
  const auto checksum = entry.next<uint32_t>();
  uint64_t packed_size = entry.next<uint32_t>(), size = entry.next<uint32_t>();
  const auto name_size = entry.next<uint16_t>(), extras_size = entry.next<uint16_t>();
  const auto comment_size = entry.next<uint16_t>();
  entry.take(8);  // the disk, and attributes
  uint64_t offset = entry.next<uint32_t>();
  const std::string name(entry.take(name_size));
  Source member{file.name + ": member " + quote(name), file.bytes, file.owner};
  widen({member.name, entry.take(extras_size), nullptr}, {&size, &packed_size, &offset});
  entry.take(comment_size);
  if ((flags & encrypted_flag) != 0) member.fail("it is encrypted");
  if (method != stored && method != deflated) member.fail("it is compressed by method {}, not by deflate", method);

  Cursor local{member, offset, "its zip header"};
  local.expect(local_magic);
  local.take(22);  // as in the directory, or not known when it was written
  const auto local_name_size = local.next<uint16_t>(), local_extras_size = local.next<uint16_t>();
  if (local.take(local_name_size) != name) member.fail("its zip header has another name");
  local.take(local_extras_size);
  member.bytes = member.range(local.offset, packed_size, "its data");
  if (method == deflated && size / greatest_ratio > packed_size) {
    member.fail("its {} compressed bytes can hold {} times as many, not the {} that the zip archive claims",
                packed_size, greatest_ratio, size);
  }
  return {name, std::move(member), method == deflated, size, checksum};
}

}  // namespace

void ZipMember::verify() const {
  uint64_t real_size = 0;
  uint32_t real_checksum = 0;
  const auto add = [&](std::string_view part) {
    real_checksum = add_to_checksum(real_checksum, part);
    real_size += part.size();
    if (real_size > size) packed.fail("it is longer than the {} bytes that the zip archive claims", size);
    return true;
  };
  const bool whole = deflated ? Stream(Stream::unpack).run(packed.bytes, true, add) : add(packed.bytes);
  if (!whole) packed.fail("its compressed data is damaged");
  if (real_size != size) packed.fail("it has {} bytes, not the {} that the zip archive claims", real_size, size);
  if (real_checksum != checksum) packed.fail("it is damaged: its checksum is wrong");
}

Source ZipMember::unpack(uint64_t limit, std::string& buffer) const {
  if (!deflated) return {packed.name, packed.bytes.substr(0, limit), packed.owner};
  buffer.clear();
  try {
    buffer.reserve(std::min(limit, size));
  } catch (const std::bad_alloc&) {
    support::fail<LimitError>("{}: there is no memory for its {} bytes", packed.name, size);
  }
  const bool ended = Stream(Stream::unpack).run(packed.bytes, true, [&](std::string_view part) {
    buffer += part.substr(0, limit - buffer.size());
    return buffer.size() < limit;
  });
  if (!ended && buffer.size() < limit) packed.fail("its compressed data is damaged");
  return {packed.name, buffer, nullptr};
}

std::vector<ZipMember> read_zip(const Source& file) {
  const Directory directory = find_directory(file);
  if (directory.count > most_members) file.fail("the zip archive claims more than {} members", most_members);
  const Source entries{file.name, file.range(directory.offset, directory.size, "the zip directory"), nullptr};
  std::vector<ZipMember> members;
  for (Cursor entry{entries, 0, "the zip directory"}; entry.offset < directory.size;) {
    if (members.size() == directory.count) {
      file.fail("the zip directory has more members than the {} that it claims", directory.count);
    }
    members.push_back(read_member(file, entry));
  }
  if (members.size() != directory.count) {
    file.fail("the zip directory has {} members, not the {} that it claims", members.size(), directory.count);
  }
  // Members that share data could unpack to any size.
  std::ranges::sort(members, {}, [](const ZipMember& member) { return member.packed.bytes.data(); });
  for (size_t i = 0; i < members.size(); ++i) {
    const Source& member = members[i].packed;
    const Source& next = i + 1 < members.size() ? members[i + 1].packed : entries;
    if (member.bytes.data() + member.bytes.size() > next.bytes.data()) member.fail("its data overlaps what follows it");
  }
  return members;
}

void ZipWriter::add(const std::string& name, std::initializer_list<std::string_view> parts) {
  constexpr uint16_t midnight = 0, first_day = 1 << 5 | 1, padding_tag = 0xd935;
  constexpr size_t local_size = 30, local_extras_size = 26, alignment = 64;
  uint32_t checksum = 0;
  uint64_t size = 0;
  for (const std::string_view part : parts) {
    checksum = add_to_checksum(checksum, part);
    size += part.size();
  }
  const std::string common = fields(zip64_version, utf8_flag, deflates_ ? deflated : stored, midnight, first_day,
                                    checksum, see_zip64, see_zip64, static_cast<uint16_t>(name.size()));
  // Aligned data can be used where it is mapped.
  const uint64_t offset = file_.size();
  const uint16_t padding = -(offset + local_size + name.size() + local_extras_size) % alignment;
  const auto local_header = [&](uint64_t packed_size) {
    return std::string(local_magic) + common + fields(static_cast<uint16_t>(local_extras_size + padding)) + name +
           fields(zip64_tag, uint16_t{16}, size, packed_size) +
           fields(padding_tag, static_cast<uint16_t>(2 + padding), uint16_t{alignment}) + std::string(padding, '\0');
  };
  file_.append(local_header(size));

  const uint64_t start = file_.size();
  if (deflates_) {
    Stream stream(Stream::pack);
    const auto write = [&](std::string_view packed) { return file_.append(packed), true; };
    for (const std::string_view part : parts) stream.run(part, false, write);
    if (!stream.run({}, true, write)) throw Error("zlib could not compress");
    file_.overwrite(offset, local_header(file_.size() - start));
  } else {
    for (const std::string_view part : parts) file_.append(part);
  }
  const std::string extras = fields(zip64_tag, uint16_t{24}, size, file_.size() - start, offset);
  const std::string no_comment_disk_or_attributes(10, '\0');
  directory_ += std::string(entry_magic) + fields(zip64_version) + common +
                fields(static_cast<uint16_t>(extras.size())) + no_comment_disk_or_attributes + fields(see_zip64) +
                name + extras;
  ++count_;
}

void ZipWriter::finish() {
  // NumPy knows an empty archive by its beginning with the last record.
  if (count_ == 0) return file_.append(std::string(end_magic) + std::string(end_size - end_magic.size(), '\0'));
  constexpr uint32_t disk = 0, disks = 1;
  const uint64_t offset = file_.size(), size = directory_.size();
  const std::string wide = fields(zip64_version, zip64_version, disk, disk, count_, count_, size, offset);
  file_.append(directory_);
  file_.append(std::string(end64_magic) + fields(uint64_t{wide.size()}) + wide);
  file_.append(std::string(locator_magic) + fields(disk, offset + size, disks));
  file_.append(std::string(end_magic) + fields(disk, see_zip64, see_zip64, see_zip64, uint16_t{0}));
}

}  // namespace mind::io
