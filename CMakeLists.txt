cmake_minimum_required(VERSION 3.22)
if(SKBUILD)
  include(src/python/pip.cmake)
endif()
project(shardfs VERSION 0.3.0 DESCRIPTION "A FUSE filesystem for sharded datasets" LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# At -O2, GCC vectorises a loop of unknown length only if it is asked to.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -ftree-vectorize -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

option(SHARDFS_TESTS "Build the unit tests" OFF)
option(SHARDFS_FUZZ "Build the libFuzzer targets; needs Clang" OFF)
option(SHARDFS_QUICK "Build each file by itself and without optimising, to rebuild quickly after an edit" OFF)
option(SHARDFS_ODR "Add the target odr, which finds two classes of one name; needs GCC" OFF)
set(SHARDFS_NANOBIND "" CACHE PATH "Builds the Python package with the nanobind in this folder")
set(SHARDFS_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined or thread")

add_compile_options(-Wall -Wextra -Wshadow -fno-semantic-interposition)
option(SHARDFS_WERROR "Treat warnings as errors" OFF)
if(SHARDFS_WERROR)
  add_compile_options(-Werror)
endif()
if(SHARDFS_QUICK)
  add_compile_options(-O0)
endif()
if(SHARDFS_SANITIZE)
  # -O1 takes twice as long to compile.
  add_compile_options(-fsanitize=${SHARDFS_SANITIZE} -fno-sanitize-recover=all -Og -g1)
  add_compile_definitions(XXH_NO_INLINE_HINTS=1) # Under -Og, GCC refuses what xxHash forces.
  add_link_options(-fsanitize=${SHARDFS_SANITIZE})
  # Relocating the sanitizers' tables would take half of a short command's time.
  add_link_options($<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:-no-pie>)
endif()
if(SHARDFS_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link
    -fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/tests/fuzz/ignored.txt)
endif()

if(SHARDFS_ODR)
  # The objects also describe their types, but only that target's link looks at them.
  add_compile_options(-flto -ffat-lto-objects)
  add_link_options(-fno-lto)
endif()

# What the library needs to read others' formats, remote sets and encrypted ones.
set(storage_packages libarchive zlib libzstd libisal libcrypto pugixml simdjson yaml-0.1)

include(GNUInstallDirs)
add_subdirectory(src)
add_subdirectory(bench)
if(SHARDFS_TESTS OR SHARDFS_FUZZ)
  enable_testing()
  add_subdirectory(tests)
endif()

add_subdirectory(mount-scripts)
install(TARGETS shardfs)
install(DIRECTORY docs/ TYPE DOC)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)

# The library, for find_package(shardfs).
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/shardfs)
add_library(shardfs_installed STATIC $<TARGET_OBJECTS:shardfs_library> $<TARGET_OBJECTS:shardfs_core>)
set_target_properties(shardfs_installed PROPERTIES OUTPUT_NAME shardfs)
install(TARGETS shardfs_installed)
install(DIRECTORY include/shardfs TYPE INCLUDE)
install(CODE "
  file(GET_RUNTIME_DEPENDENCIES EXECUTABLES \"$<TARGET_FILE:shardfs>\" RESOLVED_DEPENDENCIES_VAR files
    PRE_EXCLUDE_REGEXES \"^(ld-|lib(c|m|gcc_s|stdc..|fuse3|mount)[.])\")
  list(JOIN files \"\\n\" lines)
  file(WRITE \"${PROJECT_BINARY_DIR}/libraries.txt\" \"\${lines}\\n\")")
file(RELATIVE_PATH includes_from_package
  ${CMAKE_INSTALL_FULL_LIBDIR}/cmake/shardfs ${CMAKE_INSTALL_FULL_INCLUDEDIR})
write_basic_package_version_file(shardfsConfigVersion.cmake COMPATIBILITY SameMajorVersion)
configure_file(mount-scripts/shardfsConfig.cmake shardfsConfig.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/shardfsConfig.cmake ${PROJECT_BINARY_DIR}/shardfsConfigVersion.cmake
  ${PROJECT_BINARY_DIR}/libraries.txt DESTINATION ${package_folder})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The shardfs project" CACHE STRING "The .deb's maintainer")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "Mounts datasets as folders of ordinary files, without unpacking them.
Reads zips, folders, and shards of Parquet, Arrow, JSON Lines, CSV, WebDataset,
TFRecord, MDS and MindRecord, from a disk, S3, the web or the Hugging Face Hub.
Includes the mount helpers, a systemd unit and the C++ library.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These libraries are loaded at their first use, so dpkg-shlibdeps does not see them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "fuse3, libcurl4")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libtiff6 | libtiff5, libsndfile1")
# Only shardfs-add-arrow and programs that link the library need these.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "g++, cmake, make, python3-pip")
include(CPack)
