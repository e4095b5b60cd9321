# What the tests of packaging share. Each works in a new folder outside the checkout, and gets from CTest: BUILD, the
# build's folder; CONFIG; COMPONENTS, those of tokenizer and onnx that were built; and CXX, CXXFLAGS and their like.
# shellcheck shell=bash
set -euo pipefail

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
checkout=$(realpath "$here/../..")
work=$(realpath "$(mktemp -d)")
trap 'rm -rf "$work"' EXIT
cd "$work"
cp -r "$here/c" "$here/cpp" "$checkout/test/fixtures/tokenizer/tokenizer.json" .
mapfile -t modules < <(find "$BUILD/bin" -name 'libmind_*.so' -printf '%f\n')
export trained='^weights 2 -3$' predicted='^y 2 -3 17$'

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

has_component() { [[ " $COMPONENTS " == *" $1 "* ]]; }

# prints PATTERN COMMAND...
prints() {
  local output
  output=$("${@:2}" 2>&1) || fail "${*:2} gave status $?: $output"
  [[ $output =~ $1 ]] || fail "${*:2} printed '$output', and not '$1'"
}

# refuses PATTERN COMMAND...
refuses() {
  local output
  ! output=$("${@:2}" 2>&1) || fail "${*:2} succeeded"
  [[ $output =~ $1 ]] || fail "${*:2} printed '$output', and not '$1'"
}

# on_each_module prints|refuses PATTERN COMMAND...    With no compiler to fall back on.
on_each_module() {
  for module in "${modules[@]}"; do
    local backend=${module#libmind_}
    "$1" "$2" env PATH= MIND_DEVICE=cpu MIND_CPU_BACKEND="${backend%.so}" "${@:3}"
  done
}

# build PROJECT FOLDER [CMAKE OPTION]...
build() {
  cmake -S "$1" -B "$2" --log-level=WARNING -DCMAKE_EXPORT_COMPILE_COMMANDS=ON "${@:3}"
  cmake --build "$2" --parallel 2
}

# MIND may ask for C++20 and its headers' folder, and for nothing else.
require_no_flags() {
  local command flag
  command=$(grep '"command":.*/consumer\.dir/\(consumer\.cpp\|main\.c\)' "$1/compile_commands.json")
  grep --only-matching ' -[^ ]*' <<<"$command" | while read -r flag; do
    [[ $flag =~ ^-(c|o|I.*|isystem|std=gnu\+\+20|DWITH_.*)$ || " $CXXFLAGS ${2:-} " == *" $flag "* ]] ||
      fail "MIND pushes $flag on its users: $command"
  done
}

# check_from_c PREFIX    With CMake and with pkg-config, and mindc too. line.onnx must be there.
check_from_c() {
  has_component onnx || return 0
  build c c/build -DCMAKE_PREFIX_PATH="$1" -DCMAKE_C_FLAGS="$CXXFLAGS"
  require_no_flags c/build
  prints "$predicted" c/build/consumer line.onnx
  on_each_module prints "$predicted" c/build/consumer line.onnx
  refuses '^status 10: tokenizer.json: .* must end in .onnx or .mind$' c/build/consumer tokenizer.json

  local flags
  # Without -r, `read` undoes the quoting of spaces.
  # shellcheck disable=SC2162
  read -a flags <<<"$CXXFLAGS $(PKG_CONFIG_PATH=$(find "$1" -name pkgconfig) pkg-config --cflags --libs mind-c)"
  cc -std=c99 -pedantic-errors -Wall -Wextra -Werror c/main.c "${flags[@]}" -o plain
  prints "$predicted" ./plain line.onnx

  [[ -e $BUILD/bin/mindc ]] || return 0
  prints 'median' "$1/bin/mindc" bench line.onnx --runs 1
  on_each_module prints 'median' "$1/bin/mindc" bench line.onnx --runs 1
}
