# wgpu-native is opened at run time, so WebGPU is always built. A copy that is found now becomes the default, after the
# variable MIND_WGPU_LIBRARY and before the loader's own search.
find_library(MIND_WGPU_LIBRARY wgpu_native HINTS ${PROJECT_SOURCE_DIR}/.cache/wgpu $ENV{CONDA_PREFIX}/lib
  DOC "wgpu-native 27, for the device webgpu")
if(MIND_WGPU_LIBRARY)
  set_source_files_properties(src/device/webgpu/api.cpp
    PROPERTIES COMPILE_DEFINITIONS MIND_WGPU_LIBRARY="${MIND_WGPU_LIBRARY}")
endif()
