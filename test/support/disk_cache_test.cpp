#include "support/disk_cache.h"

#include <doctest/doctest.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/file.h"

namespace mind::support {
namespace {

namespace fs = std::filesystem;

TEST_CASE("disk cache: only an intact, private entry is read") {
  const TemporaryDirectory root;
  const fs::path folder = root.path() / "new" / "cache";
  const DiskCache cache{folder};
  const Digest key = digest("key"), other = digest("other");
  const std::string value("two\nlines\0", 10);
  CHECK(!cache.read(key));
  cache.write(key, value);
  REQUIRE(cache.read(key) == value);
  const fs::path file = folder / key.hex();
  const std::string entry = read_file(file).value();

  SUBCASE("it is made private") {
    CHECK(fs::status(folder).permissions() == fs::perms::owner_all);
    CHECK(fs::status(file).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  }
  SUBCASE("cut short or changed at any byte") {
    for (size_t position = 0; position < entry.size(); ++position) {
      write_file(file, entry.substr(0, position));
      CHECK(!cache.read(key));
      std::string changed = entry;
      changed[position] ^= 1;
      write_file(file, changed);
      CHECK(!cache.read(key));
    }
  }
  SUBCASE("under another name") {
    fs::rename(file, folder / other.hex());
    CHECK(!cache.read(other));
  }
  SUBCASE("writable by others") {
    fs::permissions(file, fs::perms::group_write, fs::perm_options::add);
    CHECK(!cache.read(key));
  }
  SUBCASE("owned by another") {
    const bool privileged = chown(file.c_str(), geteuid() + 1, -1) == 0;
    if (privileged) CHECK(!cache.read(key));
  }
  SUBCASE("larger than any memory") {
    fs::resize_file(file, uint64_t{1} << 40);
    CHECK(!cache.read(key));
  }
  SUBCASE("a pipe") {
    REQUIRE(mkfifo((folder / other.hex()).c_str(), 0600) == 0);
    CHECK(!cache.read(other));
  }
}

}  // namespace
}  // namespace mind::support
