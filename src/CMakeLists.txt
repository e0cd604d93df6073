find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(FUSE REQUIRED IMPORTED_TARGET fuse3>=3.10)
pkg_check_modules(MOUNT REQUIRED IMPORTED_TARGET mount)
find_package(simdjson REQUIRED)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)
find_path(CLI11_INCLUDE CLI/CLI.hpp REQUIRED)
find_path(FAST_FLOAT_INCLUDE fast_float/fast_float.h REQUIRED)
find_path(UTFCPP_INCLUDE utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
find_path(XXHASH_INCLUDE xxhash.h REQUIRED)
find_path(CSV_INCLUDE csv.h REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_path(UTF8PROC_INCLUDE utf8proc.h REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
find_path(RAPIDJSON_INCLUDE rapidjson/reader.h REQUIRED)
find_path(STB_INCLUDE stb/stb_image.h REQUIRED)
find_path(PROTOZERO_INCLUDE protozero/pbf_reader.hpp REQUIRED)
pkg_check_modules(LAYOUTS REQUIRED IMPORTED_TARGET pugixml)
pkg_check_modules(ZIP REQUIRED IMPORTED_TARGET libzip libisal libdeflate)
pkg_check_modules(MEDIA REQUIRED IMPORTED_TARGET libjpeg libpng libwebp libexif zimg)
# These three are loaded at their first use, so only their headers are needed.
find_path(CURL_INCLUDE curl/curl.h REQUIRED)
find_path(TIFF_INCLUDE tiffio.h REQUIRED)
find_path(SNDFILE_INCLUDE sndfile.h REQUIRED)
pkg_check_modules(SHARDFS_STORAGE REQUIRED IMPORTED_TARGET ${storage_packages})

# What every source file needs to compile. The header-only libraries stay out of the package.
add_library(shardfs_headers INTERFACE)
target_include_directories(shardfs_headers INTERFACE . ../include)
target_include_directories(shardfs_headers SYSTEM INTERFACE
  ${CLI11_INCLUDE} ${FAST_FLOAT_INCLUDE} ${UTFCPP_INCLUDE} ${XXHASH_INCLUDE} ${CSV_INCLUDE}
  ${UTF8PROC_INCLUDE} ${PROTOZERO_INCLUDE} ${RAPIDJSON_INCLUDE})
target_compile_definitions(shardfs_headers INTERFACE
  _FILE_OFFSET_BITS=64 XXH_INLINE_ALL SHARDFS_VERSION="${PROJECT_VERSION}")
target_link_libraries(shardfs_headers INTERFACE nlohmann_json::nlohmann_json)

# Reading and writing sets. With the next, it is the library that programs link.
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS base/*.cc io/*.cc dataset/*.cc formats/*.cc
  store/*.cc)
add_library(shardfs_library STATIC ${library_sources})
target_compile_features(shardfs_library PUBLIC cxx_std_20)
target_include_directories(shardfs_library SYSTEM PRIVATE ${CURL_INCLUDE})
target_link_libraries(shardfs_library PRIVATE
  shardfs_headers fmt::fmt spdlog::spdlog SQLite::SQLite3 Threads::Threads
  PkgConfig::SHARDFS_STORAGE ${CMAKE_DL_LIBS})

# The layers that need no FUSE, which the fuzzers link.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS media/*.cc ingest/*.cc query/*.cc reader/*.cc
  tree/*.cc)
add_library(shardfs_core STATIC ${core_sources})
add_library(shardfs::shardfs ALIAS shardfs_core)
target_link_libraries(shardfs_core PUBLIC shardfs_headers shardfs_library fmt::fmt ${CSV_LIBRARY}
  ${UTF8PROC_LIBRARY})
target_link_libraries(shardfs_core PRIVATE PkgConfig::LAYOUTS PkgConfig::MEDIA PkgConfig::ZIP
  PkgConfig::RE2 simdjson::simdjson)
target_include_directories(shardfs_core SYSTEM PRIVATE ${STB_INCLUDE} ${TIFF_INCLUDE} ${SNDFILE_INCLUDE})
# Each holds a header-only library, whose macros and names the others should not see.
set_source_files_properties(media/bitmaps.cc ingest/layouts/coco_file.cc
  ingest/tables/read/json_rows.cc base/utf8.cc query/fields/json_path.cc
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# GCC warns of stb's own code once that is inlined, though it is in a system header.
set_source_files_properties(media/bitmaps.cc
  PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

# The gallery's style and script as a header. It is made while configuring, as .ci/check_sources.py
# builds nothing.
file(GLOB gallery_assets CONFIGURE_DEPENDS tree/gallery/assets/*)
set(embed_assets ${CMAKE_CURRENT_SOURCE_DIR}/tree/gallery/embed_assets.cmake)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${embed_assets} ${gallery_assets})
file(MAKE_DIRECTORY ${generated})
execute_process(COMMAND ${CMAKE_COMMAND} -DOUT=${generated}/gallery_assets.h -P ${embed_assets}
  COMMAND_ERROR_IS_FATAL ANY)
target_include_directories(shardfs_core PRIVATE ${generated})

# The daemon and its clients, which the unit tests link.
file(GLOB_RECURSE fuse_sources CONFIGURE_DEPENDS fuse/*.cc daemon/*.cc)
add_library(shardfs_fuse STATIC ${fuse_sources})
target_compile_definitions(shardfs_fuse PUBLIC FUSE_USE_VERSION=35)
target_link_libraries(shardfs_fuse PUBLIC shardfs_core PkgConfig::FUSE PkgConfig::MOUNT)

file(GLOB program_sources CONFIGURE_DEPENDS cli/*.cc)
if(SHARDFS_SANITIZE)
  list(FILTER program_sources EXCLUDE REGEX "/large_blocks.cc$") # They have their own operator new.
endif()
add_executable(shardfs ${program_sources})
target_link_libraries(shardfs PRIVATE shardfs_fuse)
set_target_properties(shardfs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_subdirectory(arrow_module)
add_subdirectory(python)

set(targets shardfs_library shardfs_core shardfs_fuse shardfs)

# A file by itself spends most of its time on the standard library's headers. So the files of a
# layer are compiled together, and their file-local names have to differ.
set_target_properties(${targets} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS library_sources core_sources fuse_sources program_sources)
  file(RELATIVE_PATH path ${CMAKE_CURRENT_SOURCE_DIR} ${source})
  # The two largest layers are halved, so that no core waits long for another.
  string(REGEX MATCH "^(formats/mindrecord|ingest/(tables|layouts)|[^/]+)" group ${path})
  string(REGEX REPLACE "/.*" "_rest" group ${group})
  set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
endforeach()

if(SHARDFS_QUICK)
  set_target_properties(${targets} PROPERTIES UNITY_BUILD OFF)
  foreach(target IN LISTS targets)
    target_precompile_headers(${target} PRIVATE <algorithm> <chrono> <functional> <map> <memory>
      <mutex> <set> <thread> <unordered_map> <variant> <fmt/format.h> <nlohmann/json.hpp>)
  endforeach()
endif()

if(SHARDFS_ODR)
  list(TRANSFORM targets REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  # A partial link compares the types, and generates no code.
  add_custom_target(odr
    COMMAND ${CMAKE_CXX_COMPILER} -r -flto -Werror=odr -Werror=lto-type-mismatch -o odr.o ${objects}
    COMMAND_EXPAND_LISTS VERBATIM)
  add_dependencies(odr ${targets})
endif()
