#include "jit/hazards.h"

#include <doctest/doctest.h>

namespace {

using mind::exec::Footprint;
using Predecessors = std::vector<std::vector<size_t>>;

Predecessors predecessors_of(const std::vector<Footprint>& kernels) {
  std::vector<const Footprint*> pointers;
  for (const Footprint& kernel : kernels) pointers.push_back(&kernel);
  return mind::exec::find_predecessors(pointers);
}

}  // namespace

TEST_CASE("hazards: readers follow the writer, and the next writer follows them all") {
  const Footprint write{{0, 8, true}}, read{{0, 8, false}};
  CHECK(predecessors_of({write, read, read, write, write}) == Predecessors{{}, {0}, {0}, {2, 1}, {3}});
}

TEST_CASE("hazards: regions conflict by one byte, and not as neighbours") {
  CHECK(predecessors_of({{{0, 8, true}}, {{8, 16, true}}, {{7, 9, false}}}) == Predecessors{{}, {}, {1, 0}});
}

TEST_CASE("hazards: an edge that a path implies is left out, however long the path") {
  const Predecessors found = predecessors_of(std::vector<Footprint>(200, {{0, 1, true}}));
  for (size_t kernel = 1; kernel < found.size(); ++kernel) CHECK(found[kernel] == std::vector{kernel - 1});
}
