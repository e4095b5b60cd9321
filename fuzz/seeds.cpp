// Checks, without libFuzzer, that a target takes its seeds, and survives their halves and some changes to them.
// Usage: mind_fuzz_seeds TARGET [FOLDER]
// With a folder, it only writes corpus/ and dictionary there, and prints the length of the longest input to try.
#include <iostream>
#include <random>

#include "support/file.h"
#include "support/format.h"
#include "target.h"

namespace {

namespace support = mind::support;

void write_corpus(const std::filesystem::path& folder, const fuzz::Strings& seeds, const fuzz::Strings& words) {
  create_directories(folder / "corpus");
  for (size_t i = 0; i < seeds.size(); ++i) {
    support::write_file(folder / "corpus" / support::text("seed-{}", i), seeds[i]);
  }
  const auto escaped = [](unsigned char byte) { return support::text("\\x{:02x}", byte); };
  const auto entry = [&](const std::string& word) { return '"' + support::join(word, "", escaped) + "\"\n"; };
  support::write_file(folder / "dictionary", support::join(words, "", entry));
}

/// Gives the number that were refused.
int try_changes(const fuzz::Target& target, const std::string& seed, std::mt19937& random) {
  int refused = fuzz::refusal(target, seed.substr(0, seed.size() / 2)).empty() ? 0 : 1;
  for (int round = 0; round < 8; ++round) {
    std::string input = seed;
    if (target.mutate == nullptr || !target.mutate(input, random())) input[random() % input.size()] ^= 1 << round;
    refused += fuzz::refusal(target, input).empty() ? 0 : 1;
  }
  return refused;
}

}  // namespace

int main(int argc, char** argv) try {
  const fuzz::Target target = fuzz::open_target(argc > 1 ? argv[1] : "");
  const fuzz::Strings seeds = target.seeds();
  if (argc > 2) {
    write_corpus(argv[2], seeds, target.words());
    std::cout << target.longest << '\n';
    return 0;
  }
  std::mt19937 random(1);
  int refused = 0;
  for (size_t i = 0; i < seeds.size(); ++i) {
    const std::string reason = fuzz::refusal(target, seeds[i]);
    fuzz::require(reason.empty(), support::text("seed {} is {}", i, reason));
    refused += try_changes(target, seeds[i], random);
  }
  fuzz::require(refused > 0, "no change to a seed is refused");
  std::cout << seeds.size() << " seeds taken, " << refused << " changes refused\n";
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
