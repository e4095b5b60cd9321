# The library holds some files as text, so that an ahead-of-time build and the viewer need nothing installed.

# Writes FOLDER.inc, with a name and a text for each file of the folder, for SOURCE to include.
function(mind_embed_folder folder source)
  file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(entries "")
  foreach(path IN LISTS files)
    get_filename_component(name ${path} NAME)
    file(READ ${path} text)
    string(APPEND entries "{\"${name}\", R\"template(${text})template\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/${folder}.inc CONTENT "@entries@" @ONLY)
  set_source_files_properties(${source} PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/src)
endfunction()

mind_embed_folder(src/aot/templates src/aot/c_text.cpp)
mind_embed_folder(src/inspect/viewer src/inspect/page.cpp)
