// The little that is asked of MPI: moving blocks of bytes, one transfer at a time. Arithmetic is left to us, as MPI's
// own reductions may choose their order by the size and the machines.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string>

namespace mind::dist {

struct alignas(64) Block {
  std::array<std::byte, 64> bytes;
};

class Network {
 public:
  virtual ~Network() = default;

  // Each only begins. Apart from a broadcast's, these spans have an equal share for each rank.
  /// This rank's share is in place already.
  virtual void all_gather(std::span<Block> shares) = 0;
  virtual void all_to_all(std::span<const Block> sent, std::span<Block> received) = 0;
  virtual void broadcast(std::span<Block> blocks, int root) = 0;
  /// Also moves the transfer along.
  virtual bool is_done() = 0;

  /// False once the program has closed an MPI of its own.
  virtual bool is_open() const = 0;
  virtual void close() = 0;
  /// Ends every rank.
  virtual void abort(int status) = 0;

  int rank = 0, size = 1, local_rank = 0;
  /// Whether a thread of ours may call it while the program goes on.
  bool allows_a_thread = false;
};

/// Null unless a launcher has started this process, or the program has started MPI. Throws DeviceError.
std::unique_ptr<Network> connect();

}  // namespace mind::dist
