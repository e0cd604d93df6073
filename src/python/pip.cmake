# What a build by pip does before it looks for a compiler.

# Whoever names other places for libraries may have them there.
if(NOT DEFINED ENV{PKG_CONFIG_PATH} AND NOT DEFINED ENV{CMAKE_PREFIX_PATH})
  execute_process(COMMAND bash mount-scripts/install-deps.sh --missing build
    WORKING_DIRECTORY ${CMAKE_SOURCE_DIR} OUTPUT_VARIABLE missing)
  string(REGEX MATCHALL "[^ \n]+" missing "${missing}")
  list(REMOVE_ITEM missing cmake ninja-build fuse3) # pip brings two, and only a mount needs FUSE.
  if(NOT EXISTS ${Python_INCLUDE_DIR}/Python.h)
    list(APPEND missing python3-dev)
  endif()
  if(missing)
    list(JOIN missing " " missing)
    message(FATAL_ERROR "shardfs is compiled from its sources, which needs more packages. Run this, "
      "and then pip again:\n  sudo apt-get install ${missing}\n")
  endif()
endif()

# ask_python(VARIABLE MODULE EXPRESSION)
function(ask_python variable module expression)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import ${module}; print(${expression}, end='')"
    OUTPUT_VARIABLE answer COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} ${answer} CACHE INTERNAL "")
endfunction()
ask_python(SHARDFS_NANOBIND nanobind "nanobind.__path__[0]")
ask_python(SHARDFS_ARROW pyarrow "pyarrow.__path__[0]")
ask_python(pyarrow_version pyarrow "pyarrow.__version__")
