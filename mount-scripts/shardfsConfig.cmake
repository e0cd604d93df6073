# find_package(shardfs) gives the target shardfs::shardfs.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(fmt)
find_dependency(spdlog)
find_dependency(SQLite3)
include(${CMAKE_CURRENT_LIST_DIR}/shardfsTargets.cmake)
