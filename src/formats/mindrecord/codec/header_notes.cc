#include "formats/mindrecord/codec/header_notes.h"

#include "base/json.h"

namespace shardfs {
namespace {

bool has_title(const Json& entry, std::string_view title) {
  return entry.contains("desc") && entry["desc"] == title;
}

}  // namespace

std::string header_note(const Header& header, std::string_view title) {
  if (header.statistics.find(title) == std::string::npos) return "";
  const Json::json_pointer place("/statistics/level/0/key");
  for (const Json& entry : parse_json(header.statistics)) {
    if (has_title(entry, title) && entry.contains(place) && entry[place].is_string())
      return entry[place].get<std::string>();
  }
  return "";
}

void set_header_note(Header& header, std::string_view title, std::string_view text) {
  Json entries;  // Left null when empty, as MindSpore does.
  for (const Json& entry : parse_json(header.statistics)) {
    if (!has_title(entry, title)) entries.push_back(entry);
  }
  if (!text.empty()) {
    // MindSpore accepts only this shape.
    const Json level = Json::array({{{"key", text}, {"count", 0}}});
    entries.push_back({{"desc", title}, {"statistics", {{"level", level}}}});
  }
  header.statistics = json_text(entries);
}

}  // namespace shardfs
