// The examples' readers of settings, chat templates and IDX files.
#include "files.h"

#include <zlib.h>

#include "chat.h"
#include "idx.h"
#include "io/files.h"
#include "io/memory_cap.h"

namespace example_files_test {
namespace {

using namespace mind;
using files::MemoryCap, files::repeated, files::Scratch;

TEST_CASE("limits: the length, the values and the nesting of the examples' settings") {
  const Scratch scratch;
  const MemoryCap cap;
  const auto config = [&](const std::string& json) { return Config(scratch.write("config.json", json)); };
  CHECK(config(repeated("[", 64) + '"' + repeated(R"(\"[)", 100) + '"' + repeated("]", 64)).items().size() == 1);
  CHECK_FAILS(config(repeated("[", 65) + repeated("]", 65)), FormatError, "more than 64 levels");
  CHECK_FAILS(config("[" + repeated("{},", 1 << 23)), FormatError, "more than 2097152 values");
  std::filesystem::resize_file(scratch / "config.json", 1 << 30);
  CHECK_FAILS(Config(scratch / "config.json"), FormatError, "longer than 33554432 bytes");
}

TEST_CASE("limits: the shape of an IDX file, which is unpacked no further than that") {
  const Scratch scratch;
  const MemoryCap cap;
  const auto header = [](const std::string& extent, char axes) {
    return std::string{0, 0, 8, axes} + repeated(extent, axes);
  };
  const std::string one{0, 0, 0, 1}, large{0, 2, 0, 0};
  CHECK(read_idx(scratch.write("a", header(one, 16) + "x")).shape.size() == 16);
  CHECK_FAILS(read_idx(scratch.write("a", header(one, 17) + "x")), FormatError, "more than 16 axes");
  CHECK_FAILS(read_idx(scratch.write("a", header(large, 2))), FormatError, "more than 8589934592 bytes");

  // Gzipped parts may follow each other, so this unpacks to a gigabyte.
  const std::string part = header(one, 1) + repeated("x", 1 << 20);
  gzFile file = gzopen((scratch / "part").c_str(), "wb");
  gzwrite(file, part.data(), part.size());
  REQUIRE(gzclose(file) == Z_OK);
  const std::string bomb = repeated(files::contents(scratch / "part"), 1024);
  CHECK_FAILS(read_idx(scratch.write("a", bomb)), FormatError, "its size doesn't match its header");
}

TEST_CASE("limits: a chat template, in which any number of turns may open before the literal one") {
  const Scratch scratch;
  const MemoryCap cap;
  const Tokenizer tokenizer = load_tokenizer(fixtures::folder() / "tokenizer" / "tokenizer.json");
  // Reading on to the end from each of these would take hours.
  const std::string turn = "<|im_start|>system\n", unfinished = repeated(turn, 1 << 20) + "{{ x }}";
  CHECK(encode_chat(tokenizer, unfinished + turn + "Be kind<|im_end|>", "", "a") ==
        encode_chat(tokenizer, turn, "Be kind", "a"));
  std::filesystem::resize_file(scratch.write("chat_template.jinja", ""), 1 << 30);
  CHECK_FAILS(chat_template(scratch.path()), FormatError, "longer than 33554432 bytes");
}

}  // namespace
}  // namespace example_files_test
