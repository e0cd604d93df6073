# The module through which shardfs uses Apache Arrow. It is also a project by itself, which
# shardfs-add-arrow builds for an installed shardfs.
cmake_minimum_required(VERSION 3.22)
if(NOT PROJECT_NAME)
  project(shardfs_arrow VERSION ${SHARDFS_VERSION} LANGUAGES CXX)
endif()

set(SHARDFS_ARROW "" CACHE PATH
  "Builds the Arrow module against the Arrow in this prefix, or in this folder of pyarrow")
if(NOT SHARDFS_ARROW)
  return()
endif()

if(NOT EXISTS ${SHARDFS_ARROW}/include/parquet/metadata.h)
  message(FATAL_ERROR "${SHARDFS_ARROW} has no include/parquet/ of Apache Arrow")
endif()
file(STRINGS ${SHARDFS_ARROW}/include/arrow/util/config.h major REGEX "ARROW_VERSION_MAJOR")
string(REGEX MATCH "[0-9]+" major "${major}")
if(major LESS 25)
  message(FATAL_ERROR "${SHARDFS_ARROW} has Apache Arrow ${major}, and shardfs needs 25 or later")
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(shardfs_arrow MODULE ${sources})
foreach(name parquet arrow)
  # A wheel has no link without the version.
  find_library(${name}_library NAMES lib${name}.so.${major}00 ${name} NO_CACHE NO_DEFAULT_PATH
    REQUIRED PATHS ${SHARDFS_ARROW} PATH_SUFFIXES lib lib64 lib/${CMAKE_LIBRARY_ARCHITECTURE})
  target_link_libraries(shardfs_arrow PRIVATE ${${name}_library})
endforeach()
# Arrow's own symbols are bound as they are used, but one that the module lacks must show at once.
target_link_options(shardfs_arrow PRIVATE LINKER:-z,now)
target_compile_features(shardfs_arrow PRIVATE cxx_std_20)
target_compile_definitions(shardfs_arrow PRIVATE SHARDFS_VERSION="${PROJECT_VERSION}")
target_include_directories(shardfs_arrow PRIVATE ..)
target_include_directories(shardfs_arrow SYSTEM PRIVATE ${SHARDFS_ARROW}/include)
# One unit, as Arrow's headers take longer than all that is here.
set_target_properties(shardfs_arrow PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
  PREFIX "" OUTPUT_NAME shardfs-arrow LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
