#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "base/text.h"

namespace shardfs {

// Appends one cell, in quotes where a reader needs them.
inline void append_csv_string(std::string& out, std::string_view text) {
  // The other separators are quoted too, for readers that guess which one a file has.
  const auto is_special = [](char c) {
    return c == ',' || c == '"' || c == ';' || c == '|' || is_control(c);
  };
  if (!text.empty() && trim(text) == text && std::ranges::none_of(text, is_special)) {
    out += text;
    return;
  }
  out += '"';
  for (size_t mark = 0; (mark = text.find('"')) != std::string_view::npos;) {
    out.append(text.substr(0, mark + 1)) += '"';
    text.remove_prefix(mark + 1);
  }
  out.append(text) += '"';
}

}  // namespace shardfs
