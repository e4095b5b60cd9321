add_library(example_arguments STATIC arguments.cpp)
mind_configure_target(example_arguments)

mind_add_program(fashion_mnist fashion_mnist.cpp checksum.cpp dataset.cpp idx.cpp progress.cpp)
target_link_libraries(fashion_mnist PRIVATE example_arguments mind::mind ZLIB::ZLIB)

# A library, as the tests use it too.
add_library(example_models STATIC files.cpp generator.cpp gpt2.cpp language_model.cpp llama.cpp resnet.cpp)
mind_configure_target(example_models)
target_include_directories(example_models INTERFACE .)
target_link_libraries(example_models PUBLIC mind::mind nlohmann_json::nlohmann_json)

if(TARGET mind::tokenizer)
  mind_add_program(generate generate.cpp chat.cpp)
  mind_add_program(train_gpt train_gpt.cpp corpus.cpp)
  mind_add_program(probe probe.cpp)
  foreach(program generate train_gpt probe)
    target_link_libraries(${program} PRIVATE example_arguments example_models mind::tokenizer)
  endforeach()
endif()

find_path(STB_INCLUDE_DIR stb/stb_image.h)
if(STB_INCLUDE_DIR)
  mind_add_program(classify classify.cpp image.cpp)
  target_include_directories(classify SYSTEM PRIVATE ${STB_INCLUDE_DIR})
  target_link_libraries(classify PRIVATE example_arguments example_models)
else()
  message(STATUS "Leaving out the example classify: stb_image was not found")
endif()
