# The benchmark's tools. bench/run.sh builds them; an ordinary build does not.
find_package(fmt REQUIRED)
foreach(tool make_rows read_tree)
  add_executable(${tool} EXCLUDE_FROM_ALL tools/${tool}.cc)
  target_link_libraries(${tool} PRIVATE shardfs::shardfs shardfs_headers fmt::fmt)
endforeach()
