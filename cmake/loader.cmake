# The component mind::loader, which links each reader of models that is built.

mind_add_library(loader "Loads a model for MIND, whatever its format" src/loader/loader.cpp)
target_link_libraries(mind_loader PUBLIC mind PRIVATE mind_language)
if(TARGET mind::onnx)
  target_link_libraries(mind_loader PRIVATE mind_onnx)
  target_compile_definitions(mind_loader PRIVATE MIND_HAS_ONNX)
endif()
