#include "dist/network.h"

#include <cstdlib>

#include "mind/error.h"
#include "support/environment.h"
#include "support/format.h"

#ifdef MIND_HAS_MPI
#include <mpi.h>
#endif

namespace mind::dist {
namespace {

/// 0 without one. A batch script is no step, and runs once however many tasks its job has.
int ranks_by_the_launcher() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const auto count = support::environment(name))
      return static_cast<int>(std::strtol(count->c_str(), nullptr, 10));
  }
  return support::environment("PMIX_RANK") ? 1 : 0;
}

#ifdef MIND_HAS_MPI
/// MPI's own handler ends the job on any error.
class MpiNetwork final : public Network {
 public:
  explicit MpiNetwork(bool is_ours) : is_ours_(is_ours) {
    int threads = 0;
    is_ours ? MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threads) : MPI_Query_thread(&threads);
    allows_a_thread = threads >= (is_ours ? MPI_THREAD_SERIALIZED : MPI_THREAD_MULTIPLE);
    MPI_Comm_dup(MPI_COMM_WORLD, &ranks_);
    MPI_Comm_set_errhandler(ranks_, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(ranks_, &rank);
    MPI_Comm_size(ranks_, &size);
    MPI_Comm neighbours = MPI_COMM_NULL;
    MPI_Comm_split_type(ranks_, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &neighbours);
    MPI_Comm_rank(neighbours, &local_rank);
    MPI_Comm_free(&neighbours);
    MPI_Type_contiguous(sizeof(Block), MPI_BYTE, &block_);
    MPI_Type_commit(&block_);
  }

  // NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): is_done completes the request
  void all_gather(std::span<Block> shares) override {
    MPI_Iallgather(MPI_IN_PLACE, 0, block_, shares.data(), share_of(shares), block_, ranks_, &request_);
  }
  void all_to_all(std::span<const Block> sent, std::span<Block> received) override {
    MPI_Ialltoall(sent.data(), share_of(sent), block_, received.data(), share_of(received), block_, ranks_, &request_);
  }
  void broadcast(std::span<Block> blocks, int root) override {
    MPI_Ibcast(blocks.data(), static_cast<int>(blocks.size()), block_, root, ranks_, &request_);
  }
  // NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

  bool is_done() override {
    int done = 0;
    MPI_Test(&request_, &done, MPI_STATUS_IGNORE);
    return done != 0;
  }

  bool is_open() const override {
    int closed = 0;
    MPI_Finalized(&closed);
    return closed == 0;
  }
  void close() override {
    if (is_ours_) MPI_Finalize();
  }
  void abort(int status) override { MPI_Abort(MPI_COMM_WORLD, status); }

 private:
  int share_of(std::span<const Block> blocks) const { return static_cast<int>(blocks.size() / size); }

  bool is_ours_;
  MPI_Comm ranks_ = MPI_COMM_NULL;
  MPI_Datatype block_ = MPI_DATATYPE_NULL;
  MPI_Request request_ = MPI_REQUEST_NULL;
};
#endif

}  // namespace

std::unique_ptr<Network> connect() {
  const int expected = ranks_by_the_launcher();
#ifdef MIND_HAS_MPI
  int is_started = 0;
  MPI_Initialized(&is_started);
  // Under Slurm, MPI may not even start where nothing is to be shared.
  if (is_started == 0 && (expected == 0 || (expected == 1 && support::environment("SLURM_STEP_NUM_TASKS"))))
    return nullptr;
  auto network = std::make_unique<MpiNetwork>(is_started == 0);
  if (network->size >= expected) return network;
  support::fail<DeviceError>(
      "{} ranks were started, but MPI finds {}; use the mpirun of the MPI that MIND was built with, or srun --mpi=pmix",
      expected, network->size);
#else
  if (expected <= 1) return nullptr;
  support::fail<DeviceError>(
      "{} ranks were started, but MIND was built without MPI; install libopenmpi-dev, and build it again", expected);
#endif
}

}  // namespace mind::dist
