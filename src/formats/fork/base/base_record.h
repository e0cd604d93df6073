#pragma once

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/context/setting_texts.h"
#include "dataset/dataset.h"

namespace shardfs {

// What a fork knows of the content of one file, or of one set's samples.
struct ContentMark {
  static constexpr uint64_t kMostProbes = 1024;

  // How many evenly spread pieces or samples the digest covers. Empty if it covers all.
  std::optional<uint64_t> probes = {};
  std::string digest = {};
  // Hashes of where the content was, and of its ETag or its inode and times there. While both stay
  // the same, the digest is not taken again. The second is empty if nothing tells.
  std::string place = {};
  std::string state = {};

  bool operator==(const ContentMark&) const = default;
};

// A shard, a set with a history, or all the samples of a folder or of archives.
struct BasePart {
  std::string name;  // Its path from the folder that holds all parts.
  uint64_t samples = 0;
  uint64_t bytes = 0;        // Of a shard.
  uint64_t names_given = 0;  // Of a set.
  // The commit of a set, and its time in nanoseconds. Both are 0 for a set that had only grown. Its
  // size tells the commit then, also in a copy that has no history.
  uint64_t commit = 0;
  uint64_t commit_time = 0;
  ContentMark mark = {};

  bool operator==(const BasePart&) const = default;
};

// All that a fork stores about its base. docs/internals/on-disk.md has the stored form.
struct BaseRecord {
  // Throws unless it is a record that this release could have written.
  static BaseRecord from_json(const nlohmann::ordered_json& json);
  nlohmann::ordered_json json() const;

  // What was named. Each is a path from the fork's folder, or a URL without secrets.
  std::vector<std::string> locations = {};
  SettingTexts settings = {};  // Only those of recorded_settings().
  SettingTexts inputs = {};    // Those whose values are locations outside the base.
  std::string format = {};     // Format::key.
  bool is_encrypted = false;
  std::vector<Column> columns = {};
  // By column of labels, the names of its classes. A README may list them, which no digest covers.
  std::map<std::string, std::vector<std::string>> classes = {};
  uint64_t samples = 0;
  uint64_t names_given = 0;
  std::vector<GivenRun> given_runs = {};  // Empty unless it is known to be of several sets.
  std::vector<BasePart> shards = {};      // In order. They are known by their bytes.
  std::vector<BasePart> sets = {};        // In order. They are known by their samples.

  bool operator==(const BaseRecord&) const = default;
};

// The settings that say how files are read as samples. None of them is about a server, a secret or
// a program, so a fork that someone sent may choose them.
std::span<const std::string_view> recorded_settings();
// Whether the setting's value is the location of a file or a set.
bool is_input_setting(std::string_view key, std::string_view value);

}  // namespace shardfs
