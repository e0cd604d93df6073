#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/context/context.h"
#include "ingest/settings.h"

namespace shardfs {

// The settings that only a mount has.
struct MountSettings {
  bool is_read_only = false;
  bool creates = false;
  bool edits = false;
  bool holds = false;
  bool salvages = false;
  std::string staging;
  std::string log;
  std::string name_column;
  std::string content_column;
  std::string bins_from;
  std::string as_bytes;
  std::optional<uint64_t> prefetch;
  std::optional<uint64_t> cache;
};

// A line of --help, from which the man page and the completions are made too.
struct SettingHelp {
  std::string_view key;
  std::string_view argument;  // Empty if it takes no value.
  std::string_view help;
  std::string_view by_default = {};
  bool repeats = false;

  std::string full_help() const;
};

// The commands that take a setting, as bits. kForReading is every command that opens a remote or
// encrypted set, and kForOpening every one that opens a folder or a table as a set.
enum SettingUsers : uint8_t {
  kForMount = 1,
  kForPack = 2,
  kForCopy = 4,
  kForEdit = 8,
  kForReading = 16,
  kForOpening = 32,
};

// It is `-o key=value` for a mount, and `--key value` for other commands.
struct Setting {
  // Throws on a bad value.
  template <typename Target>
  using Parser = void (*)(Target&, std::string_view key, std::string_view value);

  SettingHelp about;
  uint8_t users;
  std::variant<Parser<MountSettings>, Parser<Access>, Parser<Settings>, Parser<ShardLayout>,
               Parser<TableOptions>>
      parser;

  template <typename Target>
  bool is_for() const {
    return std::holds_alternative<Parser<Target>>(parser);
  }
  // The values in a text that take_setting() has made, which joins those of a repeatable setting.
  std::vector<std::string_view> values_in(std::string_view text) const;
  // Does nothing, and returns false, if the setting is not for such a target.
  template <typename Target>
  bool apply(Target& target, std::string_view value) const {
    if (is_for<Target>()) std::get<Parser<Target>>(parser)(target, about.key, value);
    return is_for<Target>();
  }
};

// The settings that the help lists together.
struct SettingTopic {
  std::string_view subject;  // It follows "Options for".
  std::span<const Setting> settings;
};

// These two are in the order of the help.
std::span<const SettingTopic> setting_topics();
std::vector<Setting> settings_of(SettingUsers users);
// Null if none of those commands takes it.
const Setting* find_setting(std::string_view key, uint8_t users = UINT8_MAX);

// Takes a setting that is not only a mount's, as it was typed. One of Access holds at once. Any
// other joins the texts, with a path made absolute, and parse_settings() reads it later.
void take_setting(const Setting& setting, const std::string& value, Context& context,
                  SettingTexts& texts);

// The settings of access that are not at their defaults, by their keys.
SettingTexts given_settings(const Access& access);

// Throws, naming the key, unless the value is a size.
uint64_t size_setting(std::string_view key, std::string_view value);

}  // namespace shardfs
