#include "ingest/setting_table.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/files/file.h"
#include "base/files/path.h"
#include "base/text.h"
#include "dataset/column_names.h"
#include "formats/registry.h"
#include "ingest/folders/file_kind.h"
#include "ingest/layouts/layouts.h"
#include "ingest/tables/read/line_reader.h"
#include "io/location.h"

namespace shardfs {
namespace setting_parsers {
namespace {

using Text = std::string_view;

template <typename Owner, typename Member>
Owner& owner_of(Member Owner::*);

// The parser that stores what kConvert(key, value) gives in a member.
template <auto kMember, auto kConvert>
void into(decltype(owner_of(kMember)) target, Text key, Text value) {
  target.*kMember = kConvert(key, value);
}

bool to_flag(Text key, Text value) {
  if (!value.empty()) refuse("{} takes no value", key);
  return true;
}

Text to_text(Text /*key*/, Text value) { return value; }
Text to_text_or_none(Text /*key*/, Text value) { return value == "none" ? "" : value; }
std::string to_real_path(Text /*key*/, Text value) { return real_path(std::string(value)); }
std::string to_absolute_path(Text /*key*/, Text value) { return absolute_path(std::string(value)); }

uint64_t to_count(Text key, Text value) {
  if (const auto count = parse_integer<uint64_t>(value)) return *count;
  refuse("{}: {} is not a whole number", key, quote(value));
}

uint64_t to_disk_space(Text key, Text value) {
  if (const auto size = parse_size(value)) return *size;
  refuse("{}: {} is not a size, such as 512M or 20G", key, quote(value));
}

double to_seconds(Text key, Text value) {
  const auto seconds = parse_double(value);
  if (seconds && *seconds > 0 && *seconds <= 1e6) return *seconds;
  refuse("{}: {} is not a number of seconds, above 0 and up to 1000000", key, quote(value));
}

Text to_endpoint(Text /*key*/, Text value) {
  require_endpoint(std::string(value));
  return value;
}

Text to_encoding(Text /*key*/, Text value) {
  require_encoding(std::string(value));
  return value;
}

Text to_layout_name(Text /*key*/, Text value) {
  return value == "none" ? Text() : Text(find_layout(value).name);
}

// The value's position among the choices, which are in the order of the enumeration.
template <typename Enum>
Enum choice(Text key, Text value, Text choices) {
  const std::vector<Text> all = split(choices, '|');
  const auto found = std::ranges::find(all, value);
  if (found == all.end()) refuse("{} is one of {}, not {}", key, choices, quote(value));
  return static_cast<Enum>(found - all.begin());
}

// The setting's argument lists the choices.
template <typename Enum>
Enum to_choice(Text key, Text value) {
  return choice<Enum>(key, value, find_setting(key)->about.argument);
}

bool to_skip(Text key, Text value) { return choice<size_t>(key, value, "skip") == 0; }

Pairing to_pairing(Text key, Text value) { return choice<Pairing>(key, value, "none|folder|ext"); }

std::vector<std::string> to_index_fields(Text /*key*/, Text value) {
  std::vector<std::string> fields;
  for (const Text group : split(value, ':')) {
    for (const Text field : split(group, ',')) {
      if (!trim(field).empty()) fields.emplace_back(trim(field));
    }
  }
  return fields;
}

std::vector<std::string> to_words(Text /*key*/, Text value) {
  const std::vector<Text> words = split(value, ':');
  return {words.begin(), words.end()};
}

std::string to_format(Text /*key*/, Text value) {
  std::string format = lower_case(value);
  if (format != "csv" && format != "tsv" && format != "jsonl" && format != "libsvm") {
    refuse("format is csv, tsv, jsonl or libsvm, not {}", quote(value));
  }
  return format;
}

char to_separator(Text /*key*/, Text value) {
  if (value == "comma") return ',';
  if (value == "semicolon") return ';';
  if (value == "tab" || value == "\\t" || value == "\t") return '\t';
  if (value == "space") return ' ';
  if (value == "spaces") return kSpaces;
  if (value.size() != 1 || value[0] == '"' || is_control(value[0]) || !is_utf8(value)) {
    refuse("separator is one character, comma, semicolon, tab, space or spaces, not {}",
           quote(value));
  }
  return value[0];
}

char to_decimal(Text /*key*/, Text value) {
  if (value == "," || value == "comma") return ',';
  if (value == "." || value == "point") return '.';
  refuse("decimal is point or comma, not {}", quote(value));
}

bool to_yes_no(Text key, Text value) {
  if (value == "yes" || value == "true") return true;
  if (value == "no" || value == "false") return false;
  refuse("{} is yes or no, not {}", key, quote(value));
}

OddRows to_odd_rows(Text /*key*/, Text value) {
  if (value == "skip") return OddRows::kSkip;
  if (value == "keep") return OddRows::kKeep;
  refuse("odd_rows is skip or keep, not {}", quote(value));
}

std::string to_column_name(Text key, Text value) {
  if (value.empty()) refuse("{} needs a column's name or position", key);
  return std::string(value);
}

std::vector<std::string> to_column_names(Text key, Text value) {
  std::vector<std::string> columns;
  for (const Text part : split(value, ':')) columns.push_back(to_column_name(key, part));
  return columns;
}

void add_role(TableOptions& options, Text key, Text value) {
  options.roles[std::string(key)] = to_column_name(key, value);
}

void add_default(Settings& settings, Text /*key*/, Text text) {
  const size_t equals = text.find('=');
  if (equals == 0 || equals == std::string_view::npos)
    refuse("default is COL=VALUE, not {}", quote(text));
  settings.defaults[mend_name(text.substr(0, equals))] = text.substr(equals + 1);
}

void add_only(Settings& settings, Text /*key*/, Text text) {
  if (!is_media_kind(text) && text.find_first_of("*?[./") == std::string_view::npos) {
    refuse("only is image, audio, video, text or a pattern such as '*.jpg', not {}", quote(text));
  }
  settings.only.emplace_back(text);
}

void add_base(Access& access, Text /*key*/, Text text) {
  if (text.find('\n') != Text::npos) refuse("base may hold no line break");
  if (!access.base.empty()) access.base += '\n';
  access.base += is_url(text) ? std::string(text) : absolute_path(std::string(text));
  if (!is_url(text) && text.ends_with('/')) access.base += '/';
}

// Whoever writes the set looks the format up among the texts.
void check_format(Settings& /*settings*/, Text /*key*/, Text value) { format_to_write(value); }

// The resolver reads it from the texts.
void check_config(Settings& /*settings*/, Text key, Text value) {
  if (value.empty()) refuse("{} needs a name", key);
}

constexpr uint8_t kForAccess = kForMount | kForReading;
constexpr uint8_t kForAdding = kForMount | kForPack;
constexpr uint8_t kForNewSets = kForAdding | kForCopy;
constexpr uint8_t kForFolders = kForAdding | kForOpening;
constexpr uint8_t kForTables = kForNewSets | kForEdit | kForOpening;

// A key has two rows where its help differs between commands.
constexpr auto kMountTable = std::to_array<Setting>({
    {{"ro", "", "Read-only, with no staging/: the fastest"},
     kForMount,
     into<&MountSettings::is_read_only, to_flag>},
    {{"create", "", "Mount a set that does not exist yet"},
     kForMount,
     into<&MountSettings::creates, to_flag>},
    {{"edit", "", "Let rm, mv and editors change the samples, at the next commit"},
     kForMount,
     into<&MountSettings::edits, to_flag>},
    {{"hold", "", "Commit only when asked to, by `commit` or `unmount --commit`"},
     kForMount,
     into<&MountSettings::holds, to_flag>},
    {{"salvage", "", "Read what is left of shards that are cut short; read-only"},
     kForMount,
     into<&MountSettings::salvages, to_flag>},
    {{"staging", "DIR", "Where staged files are kept", "<set>.staging"},
     kForMount,
     into<&MountSettings::staging, to_real_path>},
    {{"prefetch", "SIZE", "Memory for files loaded ahead; 0 for none", "half of what is available"},
     kForMount,
     into<&MountSettings::prefetch, size_setting>},
    {{"cache", "SIZE", "Memory for views", "64M and 48 bytes per sample, up to a quarter of all"},
     kForMount,
     into<&MountSettings::cache, size_setting>},
    {{"log", "FILE", "The daemon's log", "under ~/.local/state/shardfs"},
     kForMount,
     into<&MountSettings::log, to_real_path>},
    {{"name", "COL", "The column that names the files of files/"},
     kForMount,
     into<&MountSettings::name_column, to_text>},
    {{"content", "COL", "The column that fills them"},
     kForMount,
     into<&MountSettings::content_column, to_text>},
    {{"bins_from", "SET", "Take bin boundaries and category codes from this set"},
     kForMount,
     into<&MountSettings::bins_from, to_text>},
    {{"as_bytes", "COL", "Show this integer array, or A:B, as the files that it holds; read-only"},
     kForMount,
     into<&MountSettings::as_bytes, to_text>},
});

constexpr auto kAccessTable = std::to_array<Setting>({
    {{"config", "NAME", "Which config of a Hugging Face repository to open", "its default"},
     kForAccess | kForCopy,
     check_config},
    {{"base", "SET", "Where the base of a fork is now", "", true}, kForAccess, add_base},
    {{"disk_cache", "SIZE", "Disk space for blocks of remote sets; 0 for none", "10G"},
     kForAccess,
     into<&Access::disk_cache, to_disk_space>},
    {{"disk_cache_dir", "DIR", "Where they are kept", "under ~/.cache/shardfs"},
     kForAccess,
     into<&Access::disk_cache_dir, to_real_path>},
    {{"endpoint", "URL", "The server of s3:// URLs, if it is not Amazon's"},
     kForAccess,
     into<&Access::endpoint, to_endpoint>},
    {{"addressing_style", "auto|path|virtual",
      "Whether the bucket goes in the path or the host's name", "auto"},
     kForAccess,
     into<&Access::addressing_style, to_choice<AddressingStyle>>},
    {{"requester_pays", "", "Agree to pay for requests to a bucket that asks for that"},
     kForAccess,
     into<&Access::requester_pays, to_flag>},
    {{"anonymous", "", "Send no credentials to S3 or to the Hugging Face Hub"},
     kForAccess,
     into<&Access::is_anonymous, to_flag>},
    {{"token_file", "FILE", "Holds a bearer token for https:// URLs"},
     kForAccess,
     into<&Access::token_file, to_absolute_path>},
    {{"timeout", "SECONDS", "How long a remote read is retried before it fails", "60"},
     kForAccess,
     into<&Access::timeout, to_seconds>},
    {{"key_file", "FILE", "Holds the key of an encrypted set"},
     kForAccess,
     into<&Access::key_file, to_absolute_path>},
});

constexpr auto kWriterTable = std::to_array<Setting>({
    {{"to", "FORMAT", "The format of a new set", "mindrecord"}, kForAdding, check_format},
    {{"to", "FORMAT|LAYOUT", "The format of the new set, or a layout of loose files", "mindrecord"},
     kForCopy,
     check_format},
    {{"compression", "NAME", "none, gzip or zstd; for Parquet also snappy, lz4 or brotli",
      "snappy for Parquet, else none"},
     kForNewSets,
     into<&Settings::compression, to_text>},
    {{"shards", "N", "Number of shards of a new set"},
     kForNewSets,
     into<&ShardLayout::shards, to_count>},
    {{"shard_size", "SIZE", "Size of a new set's shards, roughly", "1G"},
     kForNewSets,
     into<&ShardLayout::shard_size, size_setting>},
    {{"page_size", "SIZE", "MindRecord's page size, which bounds a sample", "32M, or as needed"},
     kForNewSets,
     into<&ShardLayout::page_size, size_setting>},
    {{"header_size", "SIZE", "MindRecord's header size, which bounds its pages", "16M"},
     kForNewSets,
     into<&ShardLayout::header_size, size_setting>},
    {{"compact", "", "Keep MindRecord's files as short as their data"},
     kForNewSets,
     into<&ShardLayout::is_compact, to_flag>},
    {{"index", "A:B", "MindRecord's index fields", "the whole numbers and text"},
     kForNewSets,
     into<&Settings::index, to_index_fields>},
    {{"flat", "", "Write the columns as a mount shows them, not as their source had them"},
     kForCopy,
     into<&Settings::is_flat, to_flag>},
    {{"classes", "merge|FILE|SET|none",
      "Renumber by class name: in sorted order, as a list or a set does, or not at all"},
     kForCopy,
     into<&Settings::classes, to_text_or_none>},
});

constexpr auto kFolderTable = std::to_array<Setting>({
    {{"layout", "NAME", "coco, voc, yolo, librispeech or none", "the one that is recognised"},
     kForFolders,
     into<&Settings::published_layout, to_layout_name>},
    {{"other_size", "scale|keep", "Take boxes that were drawn on a picture of another size"},
     kForFolders,
     into<&Settings::other_size, to_choice<OtherSize>>},
    {{"pair", "folder|ext|none", "Make one sample of the files that share a stem"},
     kForFolders,
     into<&Settings::pairing, to_pairing>},
    {{"class_from", "parent|top|none", "Which folder is the class, where that is in doubt"},
     kForFolders,
     into<&Settings::class_from, to_choice<ClassFrom>>},
    {{"classes", "FILE|SET|none", "Take labels from a list of names, or from a set"},
     kForFolders,
     into<&Settings::classes, to_text_or_none>},
    {{"only", "KIND|GLOB", "Take only image, audio, video or text files, or these names", "", true},
     kForFolders,
     add_only},
    {{"metadata", "FILE|none", "A table with more columns for the files", "a train.csv at the top"},
     kForFolders,
     into<&Settings::metadata, to_text_or_none>},
    {{"key", "COLUMN", "Its column of file names", "the one that names the most files"},
     kForFolders,
     into<&Settings::key, to_column_name>},
    {{"left_out", "skip", "Open a folder without the files that pack would leave out"},
     kForMount | kForOpening,
     into<&Settings::skips_left_out, to_skip>},
    {{"dropped", "add|skip", "Add files again whose samples were dropped, or do not name them"},
     kForAdding,
     into<&Settings::if_dropped, to_choice<IfDropped>>},
});

constexpr auto kColumnTable = std::to_array<Setting>({
    {{"default", "COL=VALUE", "Fill a column that a sample lacks", "", true},
     kForNewSets | kForOpening,
     add_default},
    {{"default", "COL=VALUE", "Fill a new column where the table does not", "", true},
     kForEdit,
     add_default},
    {{"encoding", "NAME", "The encoding of tables and other text, such as windows-1252", "UTF-8"},
     kForTables,
     into<&TableOptions::encoding, to_encoding>},
    {{"format", "NAME", "A table's format: csv, tsv, jsonl or libsvm"},
     kForTables,
     into<&TableOptions::format, to_format>},
    {{"separator", "CHAR",
      "What separates fields: a character, comma, semicolon, tab, space or spaces"},
     kForTables,
     into<&TableOptions::separator, to_separator>},
    {{"decimal", "CHAR", "The decimal mark: point or comma"},
     kForTables,
     into<&TableOptions::decimal, to_decimal>},
    {{"quotes", "yes|no", "Whether quotes enclose a table's fields, or are part of the text"},
     kForTables,
     into<&TableOptions::quotes, to_yes_no>},
    {{"missing", "A:B", "Words that stand for a gap in a column of numbers"},
     kForTables,
     into<&TableOptions::missing, to_words>},
    {{"odd_rows", "skip|keep", "What to do with a table's rows of totals, units or remarks"},
     kForTables,
     into<&TableOptions::odd_rows, to_odd_rows>},
    {{"header", "yes|no", "Whether a table's first row names its columns"},
     kForFolders,
     into<&TableOptions::header, to_yes_no>},
    {{"label", "COLUMN", "The column to store as 'label', by name or by position from 0"},
     kForFolders,
     add_role},
    {{"weight", "COLUMN", "The column to store as 'weight'"}, kForFolders, add_role},
    {{"group", "COLUMN", "The column of query ids, to store as 'group'"}, kForFolders, add_role},
    {{"init", "COLUMN", "The column of initial scores, to store as 'init'"}, kForFolders, add_role},
    {{"ignore", "A:B", "Columns to leave out"},
     kForTables,
     into<&TableOptions::ignore, to_column_names>},
    {{"categorical", "A:B", "Columns to store as text, whatever they look like"},
     kForFolders | kForEdit,
     into<&TableOptions::categorical, to_column_names>},
});

constexpr auto kTopics =
    std::to_array<SettingTopic>({{"the mount", kMountTable},
                                 {"writing", kWriterTable},
                                 {"folders and zips", kFolderTable},
                                 {"tables and columns", kColumnTable},
                                 {"remote, encrypted and forked sets", kAccessTable}});

}  // namespace
}  // namespace setting_parsers

std::string SettingHelp::full_help() const {
  return fmt::format("{}{}{}", help, by_default.empty() ? "" : fmt::format(" ({})", by_default),
                     repeats ? "; repeatable" : "");
}

std::vector<std::string_view> Setting::values_in(std::string_view text) const {
  return about.repeats ? split(text, '\n') : std::vector{text};
}

std::span<const SettingTopic> setting_topics() { return setting_parsers::kTopics; }

std::vector<Setting> settings_of(SettingUsers users) {
  std::vector<Setting> chosen;
  for (const SettingTopic& topic : setting_topics()) {
    for (const Setting& setting : topic.settings) {
      if ((setting.users & users) != 0) chosen.push_back(setting);
    }
  }
  return chosen;
}

const Setting* find_setting(std::string_view key, uint8_t users) {
  for (const SettingTopic& topic : setting_topics()) {
    for (const Setting& setting : topic.settings) {
      if (setting.about.key == key && (setting.users & users) != 0) return &setting;
    }
  }
  return nullptr;
}

void take_setting(const Setting& setting, const std::string& value, Context& context,
                  SettingTexts& texts) {
  const std::string key(setting.about.key);
  if (setting.is_for<Access>() && setting.about.argument.empty() != value.empty())
    refuse("{} takes {}", key, value.empty() ? "a value" : "no value");
  if (setting.apply(context.access(), value)) return;
  const bool repeats = setting.about.repeats;
  if (repeats && value.find('\n') != std::string::npos) refuse("{} may hold no line break", key);
  if ((key == "classes" || key == "metadata") && value.empty()) refuse("{} needs a value", key);
  if (repeats && texts.contains(key)) {
    texts[key] += '\n' + value;
  } else if (key == "classes" && value != kMergeClasses && value != "none") {
    texts[key] = is_url(value) ? safe_location(value, context) : real_path(value);
  } else if (key == "metadata" && value.find('/') != std::string::npos && stat_path(value)) {
    texts[key] = absolute_path(value);  // Any other path is one within the folder.
  } else {
    texts[key] = value;
  }
}

SettingTexts given_settings(const Access& access) {
  const Access usual;
  SettingTexts settings = {
      {"disk_cache",
       access.disk_cache == usual.disk_cache ? "" : std::to_string(access.disk_cache)},
      {"base", access.base},
      {"disk_cache_dir", access.disk_cache_dir},
      {"endpoint", access.endpoint},
      {"token_file", access.token_file},
      {"timeout", access.timeout == usual.timeout ? "" : fmt::format("{}", access.timeout)},
      {"key_file", access.key_file}};
  std::erase_if(settings, [](const auto& setting) { return setting.second.empty(); });
  if (access.is_anonymous) settings["anonymous"] = "";
  if (access.requester_pays) settings["requester_pays"] = "";
  if (const auto style = access.addressing_style) {
    const auto choices = split(find_setting("addressing_style")->about.argument, '|');
    settings["addressing_style"] = choices.at(static_cast<size_t>(*style));
  }
  return settings;
}

uint64_t size_setting(std::string_view key, std::string_view value) {
  if (const auto size = parse_size(value)) return *size;
  refuse("{}: {} is not a size, such as 4096, 64K or 1G", key, quote(value));
}

}  // namespace shardfs
