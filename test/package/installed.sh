#!/usr/bin/env bash
# Installs this build, moves the prefix, and builds the users' projects against it.
# shellcheck source=test/package/common.sh
source "$(dirname "$0")/common.sh"

cmake --install "$BUILD" --config "$CONFIG" --prefix "$work/first" >/dev/null
libraries=$(find first -name pkgconfig -printf %h)
if [[ -e $libraries/libmind.a && ${#modules[@]} != 0 ]]; then
  grep --quiet --fixed-strings "$work/$libraries/mind" "$libraries/libmind.a" ||
    fail "libmind.a doesn't name its modules' folder, which a program built without CMake needs"
fi
! grep --recursive --fixed-strings -e "$checkout" -e "$work" "$libraries/cmake" "$libraries/pkgconfig" ||
  fail "the package names a folder of this machine"
prefix="$work/moved prefix"
mv first "$prefix"
libraries=$prefix${libraries#first}

build cpp cpp/build -DCMAKE_PREFIX_PATH="$prefix" -DCOMPONENTS="${COMPONENTS// /;}"
require_no_flags cpp/build
prints "$trained" cpp/build/consumer
refuses "built without 'absent'" cmake cpp/build -DCOMPONENTS=absent
check_from_c "$prefix"

# The modules are found in the prefix or beside the program, and neither in the build's folder nor in the current one.
((${#modules[@]} != 0)) || exit 0
on_each_module prints "$trained" cpp/build/consumer
mv "$libraries"/mind/* .
absent='apt install llvm-19-dev.*clang, llvm, mlir and interp'
on_each_module refuses "$absent" cpp/build/consumer
[[ ! -e $BUILD/bin/mindc ]] || on_each_module refuses "$absent" "$prefix/bin/mindc" bench line.onnx
mv "${modules[@]}" cpp/build
on_each_module prints "$trained" cpp/build/consumer
