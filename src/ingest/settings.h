#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <algorithm>
#include "base/context/setting_texts.h"
#include "ingest/tables/table_options.h"
#include "store/shard_layout.h"

namespace shardfs {

class Dataset;

enum class Pairing : uint8_t { kNone, kFolder, kExtension };

enum class ClassFrom : uint8_t { kParent, kTop, kNone };

// What becomes of a file whose sample was dropped or renamed. By default it is named and stays out.
enum class IfDropped : uint8_t { kAdd, kSkip };

// What becomes of boxes that were drawn on a picture of another size. By default it stays out.
enum class OtherSize : uint8_t { kScale, kKeep };

// Labels by the NFC of their classes' names.
using ClassList = std::map<std::string, int64_t>;

// What a set's first folder showed of its shape, which a part of it may not.
struct FolderShape {
  std::string wrapper;                // A folder that is in every class, such as images.
  std::set<std::string> split_roots;  // Those in which a split's name is never a class.
};

struct Settings {
  // Whether `only='*'` asks for every file as it is.
  bool takes_every_file() const { return std::ranges::count(only, "*") > 0; }

  SettingTexts texts;
  ShardLayout layout;
  std::optional<std::vector<std::string>> index;
  std::string published_layout;  // `layout=`. Empty for none.
  Pairing pairing = Pairing::kNone;
  std::optional<ClassFrom> class_from;
  std::string classes;  // A path, or kMergeClasses.
  std::vector<std::string> only;
  std::map<std::string, std::string> defaults;  // By column.
  std::optional<IfDropped> if_dropped;
  std::optional<OtherSize> other_size;
  std::optional<std::string> metadata;  // A table's path. It is empty for `metadata=none`.
  std::string key;
  bool skips_left_out = false;
  std::string compression;
  bool is_flat = false;  // A copy has the columns as a mount shows them.
  TableOptions table;

  // The files are opened as a set, and not packed. So values may be absent, and of any size.
  bool is_in_place = false;
  bool is_recorded = false;  // As OpenOptions::has_recorded_settings.

  // settings_for() fills these in.
  std::optional<ClassList> class_list;
  FolderShape shape;
};

constexpr std::string_view kMergeClasses = "merge";

// What `default=` puts in a column. Throws if it does not fit.
Value default_value(const Column& column, const std::string& text);
// Throws on an unknown key or a bad value.
Settings parse_settings(const SettingTexts& texts);

// A set remembers the settings that it was made with. This gives those, with the given ones laid
// over them and the list of `classes` read. A union remembers only what all its shards do.
Settings settings_for(const Dataset& set, const Settings& given);
// What a new set remembers, as JSON text.
std::string settings_to_remember(const Settings& settings);

}  // namespace shardfs
