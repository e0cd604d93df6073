# The Python package. A build leaves it in python/ of its folder, and pip takes the component python.
if(NOT SHARDFS_NANOBIND OR SHARDFS_SANITIZE)
  return()
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED PATHS ${SHARDFS_NANOBIND}/cmake NO_DEFAULT_PATH)
file(GLOB sources CONFIGURE_DEPENDS *.cc)
nanobind_add_module(shardfs_python NB_SUPPRESS_WARNINGS NOMINSIZE NOSTRIP ${sources})
target_compile_options(nanobind-static PRIVATE -w)
# .ci/check_sources.py would take its definitions for our sources too.
set_target_properties(nanobind-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(shardfs_python PRIVATE shardfs_core)
# Other extensions have their own copies of fmt and the like.
target_link_options(shardfs_python PRIVATE LINKER:--exclude-libs,ALL)
set(package ${PROJECT_BINARY_DIR}/python/shardfs)
set_target_properties(shardfs_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package} UNITY_BUILD ON)

set(programs shardfs)
if(TARGET shardfs_arrow)
  list(APPEND programs shardfs_arrow)
endif()
add_dependencies(shardfs_python ${programs})

file(GLOB parts CONFIGURE_DEPENDS shardfs/*.*)
file(MAKE_DIRECTORY ${package})
foreach(part IN LISTS parts ITEMS ${PROJECT_BINARY_DIR}/shardfs ${PROJECT_BINARY_DIR}/shardfs-arrow.so)
  cmake_path(GET part FILENAME name)
  file(CREATE_LINK ${part} ${package}/${name} SYMBOLIC)
endforeach()

if(NOT SKBUILD)
  return()
endif()

install(TARGETS shardfs_python ${programs} DESTINATION shardfs COMPONENT python)
file(WRITE ${package}/arrow-requirements.txt "pyarrow==${pyarrow_version}\n")
install(FILES ${package}/arrow-requirements.txt DESTINATION shardfs COMPONENT python)

# auditwheel bundles only what is linked. So each library that is loaded late gets an empty one that
# links it, which LateLibrary prefers.
file(CONFIGURE OUTPUT empty.cc CONTENT "")
foreach(name curl tiff sndfile)
  find_library(${name}_library ${name} REQUIRED)
  add_library(for-lib${name} MODULE ${CMAKE_CURRENT_BINARY_DIR}/empty.cc)
  target_link_libraries(for-lib${name} PRIVATE -Wl,--no-as-needed ${${name}_library})
  set_target_properties(for-lib${name} PROPERTIES PREFIX "")
  add_dependencies(shardfs_python for-lib${name})
  install(TARGETS for-lib${name} DESTINATION shardfs/late COMPONENT python)
endforeach()
