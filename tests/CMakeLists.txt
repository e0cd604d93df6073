file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*_fuzz.cc)

if(SHARDFS_TESTS)
  find_package(GTest REQUIRED)
  find_package(SQLite3 REQUIRED)
  file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cc support/*.cc)
  add_executable(unit_tests ${test_sources})
  target_include_directories(unit_tests PRIVATE .)
  target_compile_definitions(unit_tests PRIVATE SHARDFS_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
  # Optimising the assertions would take far longer than running them.
  target_compile_options(unit_tests PRIVATE -O0)
  # Of several copies of a template the linker keeps the first, so the optimised ones go first.
  target_link_options(unit_tests PRIVATE "LINKER:--whole-archive,$<TARGET_FILE:shardfs_library>,$<TARGET_FILE:shardfs_core>,--no-whole-archive")
  target_link_libraries(unit_tests PRIVATE shardfs_fuse SQLite::SQLite3 GTest::gtest_main)
  set_target_properties(unit_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
    UNITY_BUILD ${SHARDFS_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  add_test(NAME unit_tests COMMAND unit_tests)
endif()

if(SHARDFS_FUZZ)
  foreach(source IN LISTS fuzz_sources)
    cmake_path(GET source STEM target)
    add_executable(${target} ${source})
    target_include_directories(${target} PRIVATE .)
    target_link_libraries(${target} PRIVATE shardfs_core)
    target_link_options(${target} PRIVATE -fsanitize=fuzzer)
    set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  endforeach()
else()
  # Never built: it puts the sources in compile_commands.json, for clang-tidy.
  add_library(fuzz_objects OBJECT EXCLUDE_FROM_ALL ${fuzz_sources})
  target_include_directories(fuzz_objects PRIVATE .)
  target_link_libraries(fuzz_objects PRIVATE shardfs_core)
endif()
