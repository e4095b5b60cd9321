# The component mind::language.

file(GLOB language_sources CONFIGURE_DEPENDS src/language/*.cpp)
mind_add_library(language "Reads programs in MIND's own language" ${language_sources})
target_link_libraries(mind_language PUBLIC mind)
# It runs only while a program is traced, and is mostly tables of small functions.
target_compile_options(mind_language PRIVATE $<$<NOT:$<CONFIG:Debug>>:-Os>)
