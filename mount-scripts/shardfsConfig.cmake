# find_package(shardfs) gives the target shardfs::shardfs.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
if(NOT TARGET shardfs::shardfs)
  # It names the files that the installed program loads, so their -dev packages are not needed.
  file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/libraries.txt shardfs_libraries)
  add_library(shardfs::shardfs STATIC IMPORTED)
  set_target_properties(shardfs::shardfs PROPERTIES
    IMPORTED_LOCATION ${CMAKE_CURRENT_LIST_DIR}/../../libshardfs.a
    INTERFACE_INCLUDE_DIRECTORIES ${CMAKE_CURRENT_LIST_DIR}/@includes_from_package@
    INTERFACE_COMPILE_FEATURES cxx_std_20
    INTERFACE_LINK_LIBRARIES
      "-Wl,--push-state,--as-needed;${shardfs_libraries};-Wl,--pop-state;Threads::Threads;${CMAKE_DL_LIBS}")
endif()
