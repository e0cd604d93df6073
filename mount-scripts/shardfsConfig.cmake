# find_package(shardfs) gives the target shardfs::shardfs.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(fmt)
find_dependency(spdlog)
find_dependency(SQLite3)
find_dependency(PkgConfig)
pkg_check_modules(SHARDFS_STORAGE REQUIRED QUIET IMPORTED_TARGET @storage_packages@)
include(${CMAKE_CURRENT_LIST_DIR}/shardfsTargets.cmake)
