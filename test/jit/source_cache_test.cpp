#include "jit/source_cache.h"

#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include "jit/archive.h"
#include "property/case.h"
#include "support/build.h"
#include "support/disk_cache.h"
#include "support/file.h"
#include "uop/build.h"

namespace mind::exec {
namespace {

TEST_CASE("archive: kernels and containers come back as they were, and a short archive is an error") {
  for (const uint64_t seed : {1, 2, 5}) {
    const property::Case test = property::Case::random(seed, 1000);
    for (const schedule::Kernel& kernel : schedule::schedule(test.request, {}).kernels) {
      const codegen::Answers answers{{"a", 1}, {"", -2}};
      const std::string bytes = Writer()(kernel.body, answers).bytes();
      uop::UOp body;
      codegen::Answers answers_read;
      Reader{bytes}(body, answers_read);
      CHECK(body == kernel.body);
      CHECK(answers_read == answers);
      CHECK_THROWS_AS(Reader(std::string_view(bytes).substr(0, bytes.size() - 1))(body, answers_read), Error);
    }
  }
}

uop::UOp scheduled_sum(int64_t elements) {
  const uop::UOp input = uop::make(uop::Op::Input, f32, {uop::tuple({uop::index(elements)})}, uop::Slot{0});
  return schedule::schedule({{input}, {input + input}}, {}).kernels.at(0).body;
}

TEST_CASE("source cache: a kernel is generated once for each target") {
  const uop::UOp kernel = scheduled_sum(12345);
  const auto code = find_or_generate(kernel, {}, {}, {});
  CHECK(find_or_generate(kernel, {}, {}, {}) == code);
  uop::Target wider;
  wider.vector_bytes = 64;
  CHECK(find_or_generate(kernel, wider, {}, {})->text != code->text);
}

/// A child leaves nothing in this process's memory.
bool holds_in_a_child(const std::function<bool()>& condition) {
  const pid_t child = fork();
  if (child == 0) _exit(condition() ? 0 : 1);
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

TEST_CASE("source cache: an entry on disk serves this build, and no other" *
          doctest::skip(support::this_build().id.empty())) {
  const support::TemporaryDirectory folder;
  const support::DiskCache cache{folder.path()};
  const uop::UOp kernel = scheduled_sum(54321);
  const auto text_has = [&](const char* part) {
    const auto has = [&] { return find_or_generate(kernel, {}, {}, cache)->text.find(part) != std::string::npos; };
    return holds_in_a_child(has);
  };
  REQUIRE(text_has("Generated"));
  const std::string name = std::filesystem::directory_iterator(folder.path())->path().filename();
  const support::Digest key{std::stoull(name.substr(16), nullptr, 16), std::stoull(name.substr(0, 16), nullptr, 16)};
  std::string entry = cache.read(key).value_or("");
  entry.replace(entry.find("Generated"), 9, "Retrieved");
  cache.write(key, entry);
  CHECK(text_has("Retrieved"));
  entry[0] ^= 1;  // of the build's id
  cache.write(key, entry);
  CHECK(text_has("Generated"));
}

}  // namespace
}  // namespace mind::exec
