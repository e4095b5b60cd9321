#!/usr/bin/env bash
# The core library, stripped, is under 5 MB. Usage: size.sh LIBRARY [OPTION OF THE LINKER]...
# An archive's file is mostly symbols and relocations, without which it can't be linked. So what counts of it is all its
# members, linked.
# shellcheck source=test/package/common.sh
source "$(dirname "$0")/common.sh"

if [[ $1 == *.a ]]; then
  "$CXX" -shared -s -Wl,--whole-archive "$1" -Wl,--no-whole-archive "${@:2}" -o stripped
else
  strip -o stripped "$1"
fi
bytes=$(stat --format %s stripped)
echo "the stripped core library has $bytes bytes"
((bytes < 5000000)) || fail "that is 5 MB or more"
