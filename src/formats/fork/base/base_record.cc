#include "formats/fork/base/base_record.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/json.h"
#include "base/text.h"
#include "dataset/dataset.h"
#include "dataset/sample_names.h"
#include "dataset/schema.h"
#include "formats/common/shard_names.h"
#include "formats/fork/base/base_places.h"

namespace shardfs {
namespace {

// Raise it only if an older release would take a newer record for other samples.
constexpr uint64_t kBaseRecordVersion = 1;

constexpr auto kRecordedSettings = std::to_array<std::string_view>(
    {"categorical", "class_from", "classes",   "config",  "decimal",  "default", "encoding",
     "format",      "group",      "header",    "ignore",  "init",     "key",     "label",
     "layout",      "left_out",   "metadata",  "missing", "odd_rows", "only",    "other_size",
     "pair",        "quotes",     "separator", "weight"});

Json parts_to_json(const std::vector<BasePart>& parts) {
  Json list = Json::array();
  for (const BasePart& part : parts) {
    Json entry = {{"name", percent_encode(part.name, "%")}, {"samples", part.samples}};
    const auto add_unless_zero = [&](const char* key, uint64_t count) {
      if (count != 0) entry[key] = count;
    };
    add_unless_zero("bytes", part.bytes);
    add_unless_zero("names_given", part.names_given);
    add_unless_zero("commit", part.commit);
    add_unless_zero("commit_time", part.commit_time);
    if (part.mark.probes) entry["probes"] = *part.mark.probes;
    entry["digest"] = part.mark.digest;
    entry["place"] = part.mark.place;
    entry["state"] = part.mark.state;
    list.push_back(std::move(entry));
  }
  return list;
}

// JSON holds only UTF-8, and a path may be any bytes.
std::string unescaped_text(const Json& value) {
  const auto text = value.is_string() ? percent_decode(value.get<std::string>()) : std::nullopt;
  if (!text || text->find('\0') != std::string::npos) refuse("a name or a setting is no text");
  return *text;
}

std::vector<BasePart> parts_from_json(const Json& list) {
  if (list.size() > kMaxNamedFiles) refuse("it has more than {} parts", kMaxNamedFiles);
  std::vector<BasePart> parts;
  for (const Json& entry : list) {
    const auto count_or_zero = [&](const char* key) {
      return entry.contains(key) ? count_member(entry, key) : 0;
    };
    BasePart part{.name = unescaped_text(member(entry, "name")),
                  .samples = count_member(entry, "samples"),
                  .bytes = count_or_zero("bytes"),
                  .names_given = count_or_zero("names_given"),
                  .commit = count_or_zero("commit"),
                  .commit_time = count_or_zero("commit_time"),
                  .mark = {.digest = text_member(entry, "digest"),
                           .place = text_member(entry, "place"),
                           .state = text_member(entry, "state")}};
    if (entry.contains("probes")) part.mark.probes = count_member(entry, "probes");
    if (part.mark.probes > ContentMark::kMostProbes || part.samples > kMaxSamples ||
        part.names_given > kMaxNames)
      refuse("the counts of {} are out of range", quote(part.name));
    parts.push_back(std::move(part));
  }
  return parts;
}

Json settings_to_json(const SettingTexts& settings) {
  Json object = Json::object();
  for (const auto& [key, text] : settings) object[key] = percent_encode(text, "%");
  return object;
}

SettingTexts settings_from_json(const Json& object) {
  if (!object.is_object()) refuse("its settings are not an object");
  SettingTexts settings;
  for (const auto& item : object.items()) {
    if (std::ranges::count(kRecordedSettings, item.key()) == 0)
      refuse("it has the setting {}, which this release takes from no fork", quote(item.key()));
    settings[item.key()] = unescaped_text(item.value());
  }
  return settings;
}

std::vector<GivenRun> runs_from_json(const Json& list) {
  std::vector<GivenRun> runs;
  for (const Json& entry : list) {
    const uint64_t name = count_member(entry, "name");
    const uint64_t set = count_member(entry, "set");
    if (name > kMaxNames || set > kMaxNamedFiles ||
        (!runs.empty() && name < runs.back().first_name))
      refuse("its given sets are out of range");
    runs.push_back({static_cast<uint32_t>(name), static_cast<uint32_t>(set),
                    entry.value("continues", Json()) == true});
  }
  return runs;
}

void require_sound_places(const BaseRecord& record) {
  if (record.locations.empty() || record.locations.size() > kMaxNamedFiles)
    refuse("it names {}", count_of(record.locations.size(), "place"));
  std::ranges::for_each(record.locations, require_recordable);
  for (const auto& [key, text] : record.settings) {
    if (is_input_setting(key, text)) refuse("its setting {} names a file outside it", key);
  }
  for (const auto& [key, location] : record.inputs) {
    if (!is_input_setting(key, "/")) refuse("its setting {} takes no file", key);
    require_recordable(location);
  }
}

}  // namespace

BaseRecord BaseRecord::from_json(const Json& json) {
  return in_context("the record of its base", [&] {
    if (const uint64_t version = count_member(json, "version"); version != kBaseRecordVersion)
      refuse("it is of version {}, which needs a later release of shardfs", version);
    BaseRecord record{.settings = settings_from_json(member(json, "settings")),
                      .inputs = settings_from_json(member(json, "inputs")),
                      .format = text_member(json, "format"),
                      .is_encrypted = member(json, "encrypted") == true,
                      .columns = columns_from_json(member(json, "columns")),
                      .samples = count_member(json, "samples"),
                      .names_given = count_member(json, "names_given"),
                      .shards = parts_from_json(list_member(json, "shards")),
                      .sets = parts_from_json(list_member(json, "sets"))};
    for (const Json& location : list_member(json, "locations"))
      record.locations.push_back(unescaped_text(location));
    if (json.contains("classes")) {
      const Json& lists = member(json, "classes");
      for (const auto& item : lists.items())
        record.classes[item.key()] = text_list_member(lists, item.key().c_str());
    }
    if (json.contains("given")) record.given_runs = runs_from_json(list_member(json, "given"));
    require_sound_places(record);
    if (record.samples > kMaxSamples || record.names_given > kMaxNames ||
        record.samples > record.names_given || record.columns.empty() ||
        record.columns.size() > kMaxColumns || (record.shards.empty() && record.sets.empty()))
      refuse("its counts are out of range");
    return record;
  });
}

Json BaseRecord::json() const {
  Json places = Json::array();
  for (const std::string& location : locations) places.push_back(percent_encode(location, "%"));
  Json given = Json::array();
  for (const auto [name, set, continues] : given_runs)
    given.push_back({{"name", name}, {"set", set}, {"continues", continues}});
  return {{"version", kBaseRecordVersion},
          {"locations", std::move(places)},
          {"settings", settings_to_json(settings)},
          {"inputs", settings_to_json(inputs)},
          {"format", format},
          {"encrypted", is_encrypted},
          {"columns", columns_to_json(columns)},
          {"classes", classes},
          {"samples", samples},
          {"names_given", names_given},
          {"given", std::move(given)},
          {"shards", parts_to_json(shards)},
          {"sets", parts_to_json(sets)}};
}

std::span<const std::string_view> recorded_settings() { return kRecordedSettings; }

bool is_input_setting(std::string_view key, std::string_view value) {
  if (key == "classes") return value != "none" && value != "merge";
  return key == "metadata" && (value.starts_with('/') || is_url(value));
}

}  // namespace shardfs
