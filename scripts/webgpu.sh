# What the tests of WebGPU need: wgpu-native, a Vulkan driver that runs on the CPU, and Vulkan's validation layers.
# Source common.sh first.
# shellcheck shell=bash disable=SC2154

wgpu_version=27.0.4
# The release of the makers' Python package that carries that version.
wgpu_wheel=wgpu==0.31.0
# cmake/webgpu.cmake looks here.
wgpu_library=$root/.cache/wgpu/libwgpu_native.so

# Each takes an empty folder, and leaves the library somewhere in it.
wgpu_from_conda() {
  local tool
  for tool in micromamba mamba conda; do
    has $tool || continue
    $tool create --yes --quiet --prefix "$1/conda" --override-channels --channel conda-forge \
      "wgpu-native=$wgpu_version" >&2 && return
  done
  return 1
}

wgpu_from_pip() {
  if ! python3 -m pip --version &>/dev/null; then
    missing+=(python3-pip)
    install_missing
  fi
  python3 -m pip install --quiet --no-deps --only-binary :all: --target "$1/pip" "$wgpu_wheel" >&2
}

install_webgpu() {
  need_file /usr/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json vulkan-validationlayers
  compgen -G '/usr/share/vulkan/icd.d/lvp_icd*.json' >/dev/null || missing+=(mesa-vulkan-drivers)
  compgen -G '/usr/lib*/*/libvulkan.so.1' >/dev/null || missing+=(libvulkan1)
  install_missing
  [[ -n ${MIND_WGPU_LIBRARY:-} || -e $wgpu_library ]] && return

  echo "Installing wgpu-native $wgpu_version in ${wgpu_library%/*}" >&2
  local folder
  folder=$(mktemp -d)
  wgpu_from_conda "$folder" || wgpu_from_pip "$folder" ||
    fail "could not install wgpu-native $wgpu_version; name a copy of its library in MIND_WGPU_LIBRARY"
  install -D "$(find "$folder" -name 'libwgpu_native*.so' -print -quit)" "$wgpu_library"
  rm -rf "$folder"
}
