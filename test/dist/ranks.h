// Runs a skipped test case of this binary under mpirun.
#pragma once

#include <iostream>

#include "runtime/children.h"
#include "support/environment.h"
#include "tensor/checks.h"

namespace checks {

struct Job {
  /// NCCL lets ranks share a GPU only if it takes them for separate machines. They then talk through sockets.
  static constexpr const char* as_a_host_of_its_own = R"(NCCL_HOSTID=rank$OMPI_COMM_WORLD_RANK exec "$@")";

  /// Says so if it is not.
  static bool is_possible() {
    const bool has_mpi = MIND_HAS_MPI != 0 && mind::support::find_program("mpirun");
    if (!has_mpi) std::cout << "skipped: several ranks: there is no MPI\n";
    return has_mpi;
  }

  /// Returns whether it succeeded. The ranks find `folder` in MIND_TEST_FOLDER.
  bool run(int ranks, const std::string& program, const std::vector<std::string>& variables = {}) {
    // MPI keeps memory to the end, and lingers for seconds over a job that has failed.
    std::vector<std::string> command{"/usr/bin/env",
                                     "OMPI_ALLOW_RUN_AS_ROOT=1",
                                     "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
                                     "OMPI_MCA_rmaps_base_oversubscribe=1",
                                     "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe",
                                     "OMPI_MCA_pml=ob1",
                                     "OMPI_MCA_odls_base_sigkill_timeout=0",
                                     "ASAN_OPTIONS=detect_leaks=0",
                                     "NCCL_SOCKET_IFNAME=lo",
                                     "MIND_THREADS=1",
                                     "MIND_TEST_FOLDER=" + folder.path().string()};
    command.insert(command.end(), variables.begin(), variables.end());
    command.insert(command.end(), {"mpirun", "-n", std::to_string(ranks), "--bind-to", "none", "/bin/sh", "-c",
                                   as_a_host_of_its_own, "rank", std::filesystem::read_symlink("/proc/self/exe"),
                                   "--no-skip", "--no-colors", "--test-case=rank: " + program});
    const mind::support::Outcome outcome = mind::support::run_program(command);
    output = outcome.output;
    return outcome.status == 0 && contains(output, " 1 passed");
  }

  mind::support::TemporaryDirectory folder;
  std::string output;
};

inline std::string variable(const char* name) { return mind::support::environment(name).value_or(""); }

}  // namespace checks
