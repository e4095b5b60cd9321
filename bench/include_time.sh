#!/usr/bin/env bash
# The CPU time to compile a file that includes mind/mind.h, beside one that includes LibTorch's torch/torch.h. It fails
# if MIND's is more than a fifth.
# Usage: bench/include_time.sh [LIBTORCH'S INCLUDE FOLDER]    by default that of the PyTorch that python3 has
set -euo pipefail
export LC_ALL=C

ours=$(dirname "$(realpath "$0")")/../include
theirs=${1:-$(python3 -c 'import torch; print(torch.__path__[0])')/include}

# seconds HEADER [OPTION]...    The median of three runs, user and system time together.
seconds() {
  local TIMEFORMAT='%U %S'
  for _ in 1 2 3; do
    { time "${CXX:-c++}" -std=c++20 -O2 "${@:2}" -x c++ -c - -o /dev/null <<<"#include <$1>" 2>&3; } 3>&2 2>&1 || exit
  done | awk '{ print $1 + $2 }' | sort --numeric-sort | sed -n 2p
}

mind=$(seconds mind/mind.h -I"$ours")
torch=$(seconds torch/torch.h -I"$theirs" -I"$theirs/torch/csrc/api/include")
awk -v mind="$mind" -v torch="$torch" 'BEGIN {
  printf "mind/mind.h %.2f s, torch/torch.h %.2f s: %.1f times as long\n", mind, torch, torch / mind
  exit mind * 5 > torch
}'
