#include "ingest/settings.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/json.h"
#include "base/text.h"
#include "formats/own/compression.h"
#include "formats/registry.h"
#include "formats/stored/stored_set.h"
#include "ingest/classes/class_numbers.h"
#include "ingest/setting_table.h"
#include "ingest/tables/field.h"
#include "ingest/tar_members.h"

namespace shardfs {
namespace {

// The settings that a set remembers. The others are about one file, or show in its header.
constexpr auto kRemembered = std::to_array<const char*>(
    {"pair", "class_from", "only", "default", "encoding", "layout", "other_size"});

// The settings that all shards remember alike.
Json common_memory(const Dataset& set) {
  Json common;
  for (const StoredSet* stored : stored_origins(set)) {
    for (const std::string& text : stored->remembered_settings()) {
      const Json own = text.empty() ? Json() : parse_json(text);
      if (!own.is_object()) return {};
      if (common.is_null()) common = own;
      const Json before = common;
      for (const auto& item : before.items()) {
        if (own.value(item.key(), Json()) != item.value()) common.erase(item.key());
      }
    }
  }
  return common;
}

Settings recall(const Json& memory, const Settings& given) {
  SettingTexts texts = given.texts;
  for (const char* key : kRemembered) {
    if (!memory.contains(key) || texts.try_emplace(key, text_member(memory, key)).second) continue;
    if (key == std::string_view("default"))
      texts[key] = text_member(memory, key) + '\n' + texts[key];
  }
  Settings settings = texts == given.texts ? given : parse_settings(texts);
  settings.table.set_has_decimal_commas = memory.contains("decimal_commas");
  if (memory.contains("wrapper")) settings.shape.wrapper = text_member(memory, "wrapper");
  if (memory.contains("split_roots")) memory["split_roots"].get_to(settings.shape.split_roots);
  if (memory.contains("classes") && !texts.contains("classes")) {
    const auto pairs = memory["classes"].get<std::vector<std::pair<std::string, int64_t>>>();
    settings.class_list.emplace(pairs.begin(), pairs.end());
  }
  return settings;
}

}  // namespace

Value default_value(const Column& column, const std::string& text) {
  return column.type == Type::kBytes ? Value(text) : to_value(column, {text});
}

Settings parse_settings(const SettingTexts& texts) {
  Settings settings;
  settings.texts = texts;
  for (const auto& [key, text] : texts) {
    const Setting* setting = find_setting(key, kForPack | kForCopy | kForOpening);
    if (setting == nullptr) refuse("unknown setting {}", quote(key));
    for (const std::string_view value : setting->values_in(text)) {
      if (!setting->apply(settings, value) && !setting->apply(settings.layout, value))
        setting->apply(settings.table, value);
    }
  }
  validate_layout(settings.layout);
  if (texts.contains("to") && !format_to_write(texts.at("to")).can_change &&
      (settings.layout.page_size || settings.layout.header_size)) {
    refuse("page_size and header_size are MindRecord's, and do not apply to {}", texts.at("to"));
  }
  if (texts.contains("to"))
    require_compression(format_to_write(texts.at("to")), settings.compression);
  if (!settings.published_layout.empty() &&
      (settings.pairing != Pairing::kNone || settings.class_from)) {
    refuse("layout={} says what a sample is, so pair and class_from do not apply",
           settings.published_layout);
  }
  if (!settings.published_layout.empty() && !settings.metadata.value_or("").empty())
    refuse("layout={} has its own annotations, so metadata does not apply",
           settings.published_layout);
  return settings;
}

Settings settings_for(const Dataset& set, const Settings& given) {
  Settings settings = in_context(set.path() + ": the settings that it remembers", [&] {
    try {
      Json memory = common_memory(set);
      // A fork of tars takes files as a tar does.
      const std::vector<const Dataset*> sets = with_bases(set);
      if (sets.size() > 1 && sets.back()->format().starts_with("WebDataset") &&
          has_several_members(set.schema()) && !memory.contains("pair"))
        memory["pair"] = "ext";
      return recall(memory, given);
    } catch (const Json::exception& error) {
      damaged("{}", error.what());
    }
  });
  if (!settings.classes.empty() && settings.classes != kMergeClasses) {
    settings.class_list = read_class_list(settings.classes, settings.table, set.context());
  }
  return settings;
}

std::string settings_to_remember(const Settings& settings) {
  Json memory = Json::object();
  for (const char* key : kRemembered) {
    if (settings.texts.contains(key)) memory[key] = settings.texts.at(key);
  }
  if (settings.table.set_has_decimal_commas) memory["decimal_commas"] = true;
  if (!settings.shape.wrapper.empty()) memory["wrapper"] = settings.shape.wrapper;
  constexpr size_t kMostRoots = 64;
  for (const std::string& root : settings.shape.split_roots) {
    if (memory["split_roots"].size() < kMostRoots) memory["split_roots"].push_back(root);
  }
  if (settings.class_list) {
    memory["classes"] = std::vector<std::pair<std::string, int64_t>>(settings.class_list->begin(),
                                                                     settings.class_list->end());
  }
  return json_text(memory);
}

}  // namespace shardfs
