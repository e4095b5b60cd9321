#!/usr/bin/env bash
# Makes the tarball and the .deb, and uses what each holds.
# shellcheck source=test/package/common.sh
source "$(dirname "$0")/common.sh"

cpack --config "$BUILD/CPackConfig.cmake" -C "$CONFIG" -B "$work" -D CPACK_DEBIAN_COMPRESSION_TYPE=none >log ||
  fail "$(<log)"
rm -r _CPack_Packages

# check_prefix PREFIX
check_prefix() {
  prints '^[0-9]+\.[0-9]+\.[0-9]+$' env PKG_CONFIG_PATH="$(find "$1" -name pkgconfig)" pkg-config --modversion mind-c
  [[ -e $1/include/mind/mind_c.h && -n $(find "$1" -name mind-config.cmake) ]] || fail "$1 is not complete"
  ! grep --recursive --files-with-matches _CPack_Packages "$1" || fail "CPack's own folder is named in the package"
  [[ -e $BUILD/bin/mindc ]] || return 0
  "$1/bin/mindc" devices >listed
  for module in "${modules[@]}"; do
    local backend=${module#libmind_}
    prints ready grep "^  ${backend%.so} " listed
  done
}

mkdir tarball
tar --extract --file mind-*.tar.gz --directory tarball --strip-components 1
check_prefix tarball

command -v dpkg-shlibdeps >/dev/null || { echo "skipped: the .deb, which needs dpkg-dev" && exit 0; }
dpkg-deb --extract mind_*.deb deb
check_prefix deb/usr
depends=$(dpkg-deb --field mind_*.deb Depends)
[[ $depends == *g++* && $depends != *llvm* && $depends != *clang* ]] || fail "the .deb depends on $depends"
# This machine has built MIND, and so has all that the package may need.
printf 'Source: mind\nBuild-Depends: %s\n' "$depends" >control
dpkg-checkbuilddeps -I control
