#include "corpus.h"

#include <mind/tokenizer.h>

#include <iomanip>
#include <sstream>

#include "files.h"

namespace {

/// It has no merges, and a byte's id is its value. The format spells unprintable bytes from U+0100 on.
std::string byte_tokenizer() {
  const char* level = R"({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": false})";
  std::ostringstream json;
  json << R"({"version": "1.0", "added_tokens": [], "pre_tokenizer": )" << level << R"(, "decoder": )" << level
       << R"(, "model": {"type": "BPE", "merges": [], "vocab": {)" << std::setfill('0');
  for (int byte = 0, spare = 0x100; byte < 256; ++byte) {
    const bool printable = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    json << "\"\\u" << std::hex << std::setw(4) << (printable ? byte : spare++) << "\": " << std::dec << byte
         << (byte < 255 ? ", " : "}}}\n");
  }
  return json.str();
}

}  // namespace

Corpus load_corpus(const std::filesystem::path& text, const std::filesystem::path& tokenizer) {
  const std::string bytes = read_file(text);
  if (tokenizer.empty()) {
    return {mind::tensor(std::vector<uint8_t>(bytes.begin(), bytes.end()), {bytes.size()}), 256, byte_tokenizer()};
  }
  const mind::Tokenizer loaded = mind::load_tokenizer(tokenizer);
  const std::vector<int64_t> ids = loaded.encode(bytes);
  return {mind::tensor(ids, {ids.size()}), loaded.vocab_size(), read_file(tokenizer)};
}
