// Where the build put the modules. Installing a static library compiles this file again, and replaces it in the
// archive.
#ifndef MIND_MODULE_FOLDER
#define MIND_MODULE_FOLDER ""
#endif

extern "C" const char mind_module_folder[] = MIND_MODULE_FOLDER;
