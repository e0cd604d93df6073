cmake_minimum_required(VERSION 3.22)
project(notes LANGUAGES CXX)

find_package(shardfs 0.3 REQUIRED)
add_executable(notes notes.cc)
target_link_libraries(notes PRIVATE shardfs::shardfs)
