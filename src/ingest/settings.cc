#include "ingest/settings.h"

#include <array>

#include "base/fail.h"
#include "base/text.h"

namespace shardfs {
namespace {

constexpr std::array<SettingHelp, 5> kLayoutSettings = {{
    {"shards", "N", "Number of shards of a new set"},
    {"shard_size", "SIZE", "Size of a new set's shards, roughly (1G)"},
    {"page_size", "SIZE", "Page size of a new set, which bounds a sample (32M, or as needed)"},
    {"header_size", "SIZE", "Header size of a new set, which bounds its pages (16M)"},
    {"index", "A:B", "Index fields of a new set (the scalar columns)"},
}};

void apply(Settings& settings, std::string_view key, std::string_view value) {
  if (key == "shards") {
    settings.layout.shards = parse_integer<uint64_t>(value);
    if (!settings.layout.shards) refuse("shards: {} is not a whole number", quote(value));
  } else if (key == "shard_size") {
    settings.layout.shard_size = size_setting(key, value);
  } else if (key == "page_size") {
    settings.layout.page_size = size_setting(key, value);
  } else if (key == "header_size") {
    settings.layout.header_size = size_setting(key, value);
  } else if (key == "index") {
    settings.index.emplace();
    for (const std::string_view group : split(value, ':')) {
      for (const std::string_view field : split(group, ',')) {
        if (!trim(field).empty()) settings.index->emplace_back(trim(field));
      }
    }
  } else if (key == "pair") {
    if (value != "folder" && value != "ext") refuse("pair is folder or ext, not {}", quote(value));
    settings.pairing = value == "folder" ? Pairing::kFolder : Pairing::kExtension;
  } else if (!set_table_option(settings.table, key, value)) {
    refuse("unknown setting {}", quote(key));
  }
}

}  // namespace

uint64_t size_setting(std::string_view key, std::string_view value) {
  if (const auto size = parse_size(value)) return *size;
  refuse("{}: {} is not a size, such as 4096, 64K or 1G", key, quote(value));
}

std::span<const SettingHelp> layout_settings() { return kLayoutSettings; }

std::vector<SettingHelp> writer_settings() {
  std::vector<SettingHelp> all(kLayoutSettings.begin(), kLayoutSettings.end());
  all.push_back({"pair", "folder|ext", "Make one sample of the files that share a stem"});
  all.insert(all.end(), table_settings().begin(), table_settings().end());
  return all;
}

Settings parse_settings(const SettingTexts& texts) {
  Settings settings;
  for (const auto& [key, value] : texts) apply(settings, key, value);
  validate_layout(settings.layout);
  return settings;
}

}  // namespace shardfs
