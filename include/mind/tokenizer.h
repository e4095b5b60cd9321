// Byte-level BPE, as Hugging Face's tokenizer.json describes it. Link mind::tokenizer to use this.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mind {

namespace detail {
struct TokenizerParts;
}

struct EncodeOptions {
  /// Surrounds the text with the tokens that the file asks for, such as `<s>` and `</s>`.
  bool add_special_tokens = true;
  /// Treats a special token's spelling as ordinary text, so that text from outside cannot forge one.
  bool split_special_tokens = false;
};

struct DecodeOptions {
  bool skip_special_tokens = false;
};

/// Immutable: copies are cheap, and any number of threads may share one.
class Tokenizer {
 public:
  /// Throws FormatError if `text` is not UTF-8.
  [[nodiscard]] std::vector<int64_t> encode(std::string_view text, EncodeOptions = {}) const;
  /// Bytes that form no character become U+FFFD. Throws IndexError for an id that no token has.
  [[nodiscard]] std::string decode(const std::vector<int64_t>& ids, DecodeOptions = {}) const;

  /// These two spell a token as the file does: "Ġthe" for " the".
  [[nodiscard]] std::optional<int64_t> token_to_id(std::string_view token) const;
  [[nodiscard]] std::optional<std::string> id_to_token(int64_t id) const;
  /// One more than the largest id.
  [[nodiscard]] int64_t vocab_size() const;

 private:
  friend class DecodeStream;
  friend Tokenizer load_tokenizer(const std::filesystem::path&);
  explicit Tokenizer(std::shared_ptr<const detail::TokenizerParts> parts);

  std::shared_ptr<const detail::TokenizerParts> parts_;
};

/// Reads a tokenizer.json. Throws FormatError if it is damaged or uses something unsupported, and Error if it can't
/// be read.
[[nodiscard]] Tokenizer load_tokenizer(const std::filesystem::path& path);

/// Decodes ids as they come. Each result is valid UTF-8, and together they are what `decode` gives.
class DecodeStream {
 public:
  explicit DecodeStream(Tokenizer tokenizer, DecodeOptions = {});

  /// The characters that `id` completes. The first bytes of a character wait for the rest.
  [[nodiscard]] std::string step(int64_t id);
  /// U+FFFD if a character is still unfinished, else nothing. The stream can then be used again.
  [[nodiscard]] std::string finish();

 private:
  Tokenizer tokenizer_;
  DecodeOptions options_;
  std::string unfinished_;
};

}  // namespace mind
