#!/usr/bin/env bash
# A project fetches this source from a local git URL, and builds it as shared libraries. Those are then installed.
# shellcheck source=test/package/common.sh
source "$(dirname "$0")/common.sh"

# The source as it is now, committed or not.
mkdir origin
cp -r "$checkout"/{CMakeLists.txt,README.md,bench,cmake,docs,examples,include,src,test,tools} origin

# With ccache, this build's objects serve again if each command is the same. Make compiles in MIND's own build folder,
# which is therefore put where this build's is, relative to the source. Without ccache, nothing is optimised.
if [[ $CMAKE_CXX_COMPILER_LAUNCHER == *ccache && $BUILD == "$checkout"/* ]] && command -v make >/dev/null; then
  export CCACHE_BASEDIR=$work CMAKE_GENERATOR="Unix Makefiles"
  inside=${BUILD#"$checkout"/}
  install -D /dev/null "origin/$inside/.keep"
  options=(-DCMAKE_BUILD_TYPE="$CONFIG" -DFETCH_OPTIONS="SOURCE_DIR;$work/mind;BINARY_DIR;$work/mind/$inside")
else
  options=(-DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=)
fi
settings=(-DMIND_BUILD_MODULES=OFF -DMIND_WERROR="$WERROR")

export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
git -C origin init --quiet --initial-branch main
git -C origin add --all
git -C origin -c user.name=test -c user.email= commit --quiet --message source

build cpp cpp/build "${options[@]}" "${settings[@]}" -DREPOSITORY="file://$work/origin" -DBUILD_SHARED_LIBS=ON
prints "$trained" cpp/build/consumer
of_config=$(sed -n "s/^CMAKE_CXX_FLAGS_${CONFIG^^}:STRING=//p" cpp/build/CMakeCache.txt)
require_no_flags cpp/build "$of_config"
prints 'Total Tests: 0' ctest --test-dir cpp/build --show-only
! grep -E '^(BUILD_TESTING|CPACK_[A-Z_]*):' cpp/build/CMakeCache.txt || fail "MIND adds settings that are not its own"
prints '^(libmind\.so[.0-9]*\s*)+$' find . \( -name 'lib*.so*' -o -name 'lib*.a' -o -name bin \) -printf '%f\n'
cmake --install cpp/build --prefix "$work/nothing" >/dev/null
[[ ! -e nothing ]] || fail "MIND installs itself with the project that uses it"

# Asked to, it builds and installs the rest.
build cpp cpp/build -DMIND_INSTALL=ON -DMIND_BUILD_TOOLS=ON -DCOMPONENTS="${COMPONENTS// /;}"
prints "$trained" cpp/build/consumer
cmake --install cpp/build --prefix "$work/first" >/dev/null
rm -rf cpp/build "mind/${inside:-}"

# A second build costs little only with the cache. This one is static, and in a project that knows only C.
if [[ -v inside ]] && has_component onnx; then
  build c c/whole -DCMAKE_BUILD_TYPE="$CONFIG" -DCMAKE_C_FLAGS="$CXXFLAGS" "${settings[@]}" \
    -DMIND_FOLDER="$work/mind" -DMIND_BUILD_FOLDER="$work/mind/$inside"
  require_no_flags c/whole "$of_config"
  prints "$predicted" c/whole/consumer line.onnx
fi

mv first prefix
libraries=$(find prefix -name pkgconfig -printf %h)
prints 'SONAME +libmind\.so\.[0-9]+\.[0-9]+\s' objdump -p "$libraries/libmind.so"
prints 'SONAME +libmind_c\.so\.0\s' objdump -p "$libraries/libmind_c.so"
for module in "${modules[@]}"; do install -D "$BUILD/bin/$module" "$libraries/mind/$module"; done
check_from_c "$work/prefix"
