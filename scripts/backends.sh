# Installs what the optional backends need. Source common.sh first.
# shellcheck shell=bash disable=SC2154

install_llvm() {
  need_file /usr/lib/llvm-19/lib/libLLVMOrcJIT.a llvm-19-dev
  install_missing
}

install_mlir() {
  need_file /usr/lib/llvm-19/lib/libMLIRCAPIIR.a libmlir-19-dev
  install_llvm
}

# The tools that must accept dumped source, and those that build and run kernels for AArch64.
install_cpu_tools() {
  need_command mlir-opt-19 mlir-19-tools
  need_command llc-19 llvm-19
  need_command clang-19 clang-19
  need_command ld.lld-19 lld-19
  need_command qemu-aarch64 qemu-user
  has aarch64-linux-gnu-gcc || missing+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross)
  need_command tcc tcc
  install_missing
}

# What the tests look at kernels with.
install_viewers() {
  need_command gdb gdb
  need_command chromium chromium
  install_missing
}

install_rocm() {
  has hipcc || missing+=(hipcc libamdhip64-dev libamd-comgr-dev libhiprtc-builtins5 rocm-device-libs)
  install_missing
}

# pip_install FOLDER PACKAGE...
pip_install() {
  python3 -m pip --version &>/dev/null || missing+=(python3-pip)
  install_missing
  python3 -m pip install --quiet --no-deps --only-binary :all: --target "$@" >&2
}

# Without a toolkit, NVIDIA's own Python packages have ptxas and NVRTC. `use_cuda_compilers` then points to them.
cuda_packages=$root/.cache/cuda
install_cuda_compilers() {
  has ptxas || [[ -e ${CUDA_HOME:-/usr/local/cuda}/bin/ptxas || -e $cuda_packages ]] && return
  echo "Installing ptxas and NVRTC in $cuda_packages" >&2
  pip_install "$cuda_packages" nvidia-cuda-{nvcc,nvrtc,runtime,crt,cccl}'==13.0.*' 'nvidia-nvvm==13.0.*'
}

use_cuda_compilers() {
  has ptxas && return
  local home=${CUDA_HOME:-/usr/local/cuda}
  if [[ ! -e $home/bin/ptxas ]]; then
    home=$cuda_packages/nvidia/cu13
    export LD_LIBRARY_PATH=$home/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  fi
  export CUDA_HOME=$home PATH=$PATH:$home/bin
}

wgpu_version=27.0.4
wgpu_headers=webgpu-headers=0.0.0.2024.11.12.bac5208
# The release of the makers' Python package that carries that version.
wgpu_wheel=wgpu==0.31.0
# cmake/webgpu.cmake looks here.
wgpu_library=$root/.cache/wgpu/libwgpu_native.so

# With a Vulkan driver that runs on the CPU, and the validation layers.
install_webgpu() {
  need_file /usr/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json vulkan-validationlayers
  compgen -G '/usr/share/vulkan/icd.d/lvp_icd*.json' >/dev/null || missing+=(mesa-vulkan-drivers)
  compgen -G '/usr/lib*/*/libvulkan.so.1' >/dev/null || missing+=(libvulkan1)
  install_missing
  [[ -n ${MIND_WGPU_LIBRARY:-} || (-e $wgpu_library && -e ${wgpu_library%/*}/webgpu.h) ]] && return

  echo "Installing wgpu-native $wgpu_version in ${wgpu_library%/*}" >&2
  local folder
  folder=$(mktemp -d)
  conda_create "$folder/conda" "wgpu-native=$wgpu_version" "$wgpu_headers" ||
    pip_install "$folder/pip" "$wgpu_wheel" ||
    fail "could not install wgpu-native $wgpu_version; name a copy of its library in MIND_WGPU_LIBRARY"
  install -D "$(find "$folder" -name 'libwgpu_native*.so' -print -quit)" "$wgpu_library"
  cp "$(find "$folder" -name webgpu.h -print -quit)" "${wgpu_library%/*}"
  rm -rf "$folder"
}
