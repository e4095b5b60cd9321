// Several processes, or ranks, that train one model. These need the component mind::dist.
//
// mpirun or Slurm starts the ranks; without either, a program is a world of one. All ranks must make the same
// collective calls in the same order, from one thread at a time. If they don't, or one dies, the job ends with a
// message.
#pragma once

#include <filesystem>
#include <vector>

#include "mind/checkpoint.h"
#include "mind/data_loader.h"
#include "mind/error.h"
#include "mind/model.h"
#include "mind/tensor.h"

namespace mind::dist {

// The first call of anything here joins the other ranks.
int rank();
int world_size();
/// Among the ranks on this machine.
int local_rank();
/// The default device; or if that is CUDA, this rank's own GPU.
[[nodiscard]] Device local_device();

enum class Combine : uint8_t { sum, mean, product, max, min };

// The collectives take tensors on the CPU or on CUDA. Under `jit` they are part of the graph, and elsewhere they run at
// once. They run whether or not their results are used, and no gradient flows through them.

/// On the CPU the ranks' elements are combined in the order of the ranks, and in at least 32 bits.
Tensor all_reduce(const Tensor& x, Combine combine = Combine::sum);
/// In buckets, from the last tensor to the first, each of which travels while those after it are computed. Undefined
/// tensors stay so.
std::vector<Tensor> all_reduce(const std::vector<Tensor>& tensors, Combine combine = Combine::sum);
/// That of the root. The others' only give the shape and dtype.
Tensor broadcast(const Tensor& x, int root = 0);
/// Those of all ranks, stacked along a new first axis.
Tensor all_gather(const Tensor& x);
/// Of `all_reduce(x)`, the part that falls to this rank when the first axis is split evenly.
Tensor reduce_scatter(const Tensor& x, Combine combine = Combine::sum);
/// Returns once every rank has come here.
void barrier();

// Data-parallel training.

/// Assigns the root's values to the tensors of a model, or of an optimiser.
void broadcast_state(const nn::ModelView& model, int root = 0);
/// For DataLoaderOptions.
[[nodiscard]] nn::Shard shard();
/// As in `optimizer.step(dist::average(optimizer.gradients(loss)))`.
[[nodiscard]] std::vector<Tensor> average(const std::vector<Tensor>& gradients);

/// Rank 0 writes its parts, and each rank's random state. It returns on every rank once the file is whole.
void save_checkpoint(const nn::Checkpoint& checkpoint, const std::filesystem::path& path);
/// Each rank loads the file, which all must see. Returns false if there is none yet.
bool resume(const nn::Checkpoint& checkpoint, const std::filesystem::path& path);

}  // namespace mind::dist
