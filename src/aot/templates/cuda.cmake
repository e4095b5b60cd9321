target_link_libraries(model_library PRIVATE ${CMAKE_DL_LIBS})
