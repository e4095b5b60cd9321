#include <doctest/doctest.h>

#include <cfenv>
#include <csignal>
#include <cstdlib>
#include <limits>

#include "mind/error.h"
#include "support/environment.h"
#include "support/file.h"
#include "support/float_scope.h"
#include "support/library.h"
#include "support/process.h"
#include "support/resources.h"

namespace mind::support {
namespace {

TEST_CASE("environment: an empty variable is unset") {
  setenv("MIND_TEST_VARIABLE", "Some Value", 1);
  CHECK(lowercase(environment("MIND_TEST_VARIABLE").value()) == "some value");
  setenv("MIND_TEST_VARIABLE", "", 1);
  CHECK(!environment("MIND_TEST_VARIABLE"));
  unsetenv("MIND_TEST_VARIABLE");
  CHECK(!environment("MIND_TEST_VARIABLE"));
}

TEST_CASE("file: bytes make the round trip, and a temporary folder goes with its scope") {
  std::filesystem::path folder_path;
  {
    const TemporaryDirectory folder;
    folder_path = folder.path();
    const std::string bytes = std::string(100'000, '\0') + "end";
    write_file(folder_path / "file", bytes);
    CHECK(read_file(folder_path / "file") == bytes);
    CHECK(!read_file(folder_path / "absent"));
    CHECK(!read_file(folder_path));
    CHECK_THROWS_AS(write_file(folder_path / "absent" / "file", ""), Error);
  }
  CHECK(!std::filesystem::exists(folder_path));
}

TEST_CASE("process: arguments arrive untouched, and both streams and the status come back") {
  const Outcome outcome =
      run_program({find_program("sh").value(), "-c", "echo \"$0\"; echo trouble >&2; exit 3", "a b; $HOME"});
  CHECK(outcome.status == 3);
  CHECK(outcome.output == "a b; $HOME\ntrouble\n");
  CHECK(!find_program("mind-no-such-program"));
  CHECK(!find_program("/"));
  CHECK_THROWS_AS(run_program({"/mind-no-such-program"}), Error);
}

TEST_CASE("process: with SIGCHLD ignored the output is whole, and the status unknown") {
  const auto previous = std::signal(SIGCHLD, SIG_IGN);
  const Outcome outcome = run_program({find_program("sh").value(), "-c", "sleep 0.02; echo done"});
  std::signal(SIGCHLD, previous);
  CHECK(outcome.output == "done\n");
  CHECK(!outcome.status);
}

TEST_CASE("library: what is missing or malformed is an error") {
  CHECK(Library::open("libm.so.6").function<double(double)>("sqrt")(9) == 3);
  CHECK_THROWS_AS(Library::open("libm.so.6").function<void()>("mind_no_such_function"), DeviceError);
  CHECK_THROWS_AS(Library::open("libmind-no-such-library.so"), DeviceError);
  CHECK_THROWS_AS(Library::load("not a shared object"), DeviceError);
}

TEST_CASE("float scope: the host's modes are suspended, then restored") {
  volatile float one = 1, tiny = 1e-20f, zero = 0, least_normal = std::numeric_limits<float>::min();
  volatile float sum, half, quotient;
  std::fenv_t original;
  std::fegetenv(&original);
  std::fesetround(FE_UPWARD);
  feenableexcept(FE_DIVBYZERO);
#if defined(__x86_64__)
  constexpr unsigned flush_subnormals = 0x8040;
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | flush_subnormals);
#endif
  {
    const StrictFloatScope strict;
    sum = one + tiny;
    half = least_normal / 2;
    quotient = one / zero;
  }
  volatile float sum_afterwards = one + tiny;
  std::fesetenv(&original);
  CHECK(float{sum} == 1);
  CHECK(float{half} > 0);
  CHECK(float{quotient} == std::numeric_limits<float>::infinity());
  CHECK(float{sum_afterwards} > 1);
}

TEST_CASE("resources: the tightest limit among a group and its ancestors") {
  const TemporaryDirectory root;
  const auto put = [&](const std::string& name, std::string_view contents) {
    std::filesystem::create_directories((root.path() / name).parent_path());
    write_file(root.path() / name, contents);
  };
  const auto limits = [&] { return group_limits(root.path() / "membership", root.path()); };

  SUBCASE("version 2") {
    put("membership", "0::/outer/inner\n");
    put("outer/inner/cpu.max", "max 100000\n");
    put("outer/inner/memory.max", "max\n");
    CHECK(!limits().cores);
    CHECK(!limits().memory_bytes);
    put("outer/cpu.max", "250000 100000\n");
    put("cpu.max", "800000 100000\n");
    put("outer/memory.max", "4096\n");
    CHECK(limits().cores == 3);
    CHECK(limits().memory_bytes == 4096);
  }
  SUBCASE("version 1, in a container") {
    put("membership", "4:memory:/docker/id\n2:cpu,cpuacct:/docker/id\n");
    put("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    put("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    CHECK(!limits().cores);
    put("cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
    put("memory/memory.limit_in_bytes", "8192\n");
    CHECK(limits().cores == 1);
    CHECK(limits().memory_bytes == 8192);
  }
}

}  // namespace
}  // namespace mind::support
