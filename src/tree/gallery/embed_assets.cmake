# Writes the files of assets/ as C++ strings: cmake -DOUT=<dir>/gallery_assets.h -P embed_assets.cmake
# Browsers load no modules from file://, so the scripts are joined into one.

set(header "// Made by embed_assets.cmake.\n#pragma once\n\n#include <string_view>\n\n")
string(APPEND header "namespace shardfs::gallery {\n")

function(embed constant pattern)
  file(GLOB paths "${CMAKE_CURRENT_LIST_DIR}/assets/${pattern}")
  set(text "")
  foreach(path IN LISTS paths)
    file(READ "${path}" content)
    string(APPEND text "${content}")
  endforeach()
  if(text STREQUAL "")
    message(FATAL_ERROR "${CMAKE_CURRENT_LIST_DIR}/assets has no ${pattern}")
  endif()
  set(header "${header}\nconstexpr std::string_view ${constant} = R\"asset(${text})asset\";\n"
      PARENT_SCOPE)
endfunction()

embed(kPage index.html)
embed(kStyle *.css)
embed(kScript *.js)
string(APPEND header "\n}  // namespace shardfs::gallery\n")

# An unchanged header keeps its time, so that nothing is compiled again.
file(WRITE "${OUT}.new" "${header}")
execute_process(COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${OUT}.new" "${OUT}")
file(REMOVE "${OUT}.new")
