#include "ingest/edits/sample_keys.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/files/file.h"
#include "base/files/path.h"
#include "base/json.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "formats/stored/stored_set.h"
#include "ingest/edits/changed_rows.h"
#include "media/unicode.h"

namespace shardfs {
namespace {

struct MountedSet {
  std::string path;
  std::vector<std::string> shards;
};

// What the folder's info.json says. Empty if nothing is mounted there now.
std::optional<MountedSet> set_mounted_at(std::string_view folder) {
  try {
    const Json info =
        parse_json(File::open_regular(join_path(folder, "info.json")).read_all(kMaxHeaderSize));
    MountedSet set{text_member(info, "set"), {}};
    for (const Json& shard : list_member(info, "shards")) {
      const std::string_view directory =
          shard.contains("directory") ? text_member(shard, "directory") : parent_of(set.path);
      set.shards.push_back(join_path(directory, text_member(shard, "name")));
    }
    return set;
  } catch (const Error& error) {
    if (error.code() == EMFILE || error.code() == ENOMEM) throw;
    return std::nullopt;
  }
}

// The file names that a key may mean: itself, and its path below files/.
std::vector<std::string_view> file_names_in(std::string_view key) {
  std::vector<std::string_view> names = {key};
  if (key.starts_with("./")) names.push_back(key.substr(2));
  constexpr std::string_view kFiles = "/files/";
  if (key.starts_with(kFiles.substr(1))) names.push_back(key.substr(kFiles.size() - 1));
  for (size_t at = 0; (at = key.find(kFiles, at)) != std::string_view::npos; ++at)
    names.push_back(key.substr(at + kFiles.size()));
  return names;
}

std::string_view leading_digits(std::string_view entry) {
  return entry.substr(0, entry.find_first_of(".+"));
}

struct ListedName {
  std::string_view listing;  // The part of the path that starts it, such as `samples`.
  std::string_view digits;
};

// The name in a path that ends in a listing of a mount, or in a sample's directory there.
std::optional<ListedName> name_in_listing(const std::vector<std::string_view>& parts) {
  // Each with how far below it samples are named.
  constexpr auto kListings = std::to_array<std::pair<std::string_view, size_t>>(
      {{"samples", 1}, {"columns", 2}, {"by", 3}, {"bins", 3}, {"folders", 4}});
  if (std::ranges::count(parts, "files") > 0) return std::nullopt;
  for (size_t end = parts.size(); end > 0 && end + 1 >= parts.size(); --end) {
    const std::string_view digits = leading_digits(parts[end - 1]);
    for (const auto& [listing, depth] : kListings) {
      if (end > depth && parts[end - 1 - depth] == listing && is_sample_name(digits))
        return ListedName{parts[end - 1 - depth], digits};
    }
  }
  return std::nullopt;
}

}  // namespace

void NameGuard::require_lasting_names() {
  if (are_confirmed_ || has_lasting_names_) return;
  for (const StoredSet* stored : stored_origins(set_)) {
    if (!stored->was_renumbered()) continue;
    refuse(
        "{} lost its history and numbered its samples anew, so an older name may mean another "
        "sample; name the files, or give --since {} if the names were read from the set as it is "
        "now",
        stored->path(), stored->last_commit());
  }
  has_lasting_names_ = true;
}

void NameGuard::require_own_mount(std::string_view folder) {
  if (checked_folders_.contains(folder)) return;
  if (const auto mounted = set_mounted_at(folder)) {
    // The first member of a union has the same names in it as alone.
    const std::vector<ShardFacts> own = set_.shard_facts();
    const auto [theirs, ours] =
        std::ranges::mismatch(mounted->shards, own, {}, {}, &ShardFacts::path);
    if (theirs != mounted->shards.end() && ours != own.end()) {
      refuse("{} shows {}, whose names mean other samples; name them by their paths in files/",
             folder.empty() ? "the current directory" : folder, mounted->path);
    }
  }
  checked_folders_.emplace(folder);
}

void NameGuard::require_own_sample(std::string_view folder, uint32_t name) {
  auto origin = origins_.find(folder);
  if (origin == origins_.end())
    origin = origins_.emplace(folder, MarkCheck::of(folder, set_)).first;
  if (!origin->second) return require_own_mount(folder);
  if (!are_confirmed_) origin->second->require_unchanged(name);
}

SampleKeys::SampleKeys(NameGuard& names, Form form, const std::vector<std::string_view>& keys,
                       bool skips_unknown)
    : names_(names), set_(names.set()), form_(form), skips_unknown_(skips_unknown) {
  if (form == Form::kName) return;
  std::unordered_set<std::string_view> paths;
  for (const std::string_view key : keys) {
    for (const std::string_view name : file_names_in(key)) paths.insert(name);
  }
  paths.erase("");  // That is what a pair says of a member that it lacks.
  files_ = samples_of_files(set_, paths);
}

std::nullopt_t SampleKeys::unknown(const std::string& cause) const {
  if (!skips_unknown_) refuse("{}; {}", cause, kSkipAdvice);
  return std::nullopt;
}

std::optional<uint32_t> SampleKeys::find(std::string_view key) {
  if (form_ == Form::kEither && is_digits(key)) {
    const auto other = files_.find(std::string(key));
    const auto name = parse_integer<uint32_t>(key);
    if (other != files_.end() && !(name && set_.find(*name)))
      refuse("{0} is no sample's name, but a file's; write ./{0}, or give --key file_name", key);
    const auto sample = find_name(key);
    if (sample && other != files_.end() && other->second != sample) {
      refuse(
          "{0} is a sample's name, and also the file of sample {1}; write samples/{2} or ./{0}, or "
          "head the list with `sample` or `file_name`",
          key, sample_name(set_, other->second), sample_name(set_, *sample));
    }
    return sample;
  }
  if (const auto sample = find_file(key)) return *sample;
  if (form_ == Form::kFile) return unknown("the set has no file " + quote(key));
  return find_name(key);
}

std::optional<uint32_t> SampleKeys::find_file(std::string_view key) const {
  for (const std::string_view path : file_names_in(key)) {
    const auto [begin, end] = files_.equal_range(nfc(path));
    for (auto other = begin; other != end; ++other) {
      if (other->second == begin->second) continue;
      refuse("samples {} and {} both have the name {}; name the sample",
             sample_name(set_, begin->second), sample_name(set_, other->second), quote(path));
    }
    if (begin != end) return static_cast<uint32_t>(begin->second);
  }
  return std::nullopt;
}

std::optional<uint32_t> SampleKeys::find_name(std::string_view key) {
  // pandas writes 42.0 once a column has had a gap.
  const bool has_point = form_ == Form::kName && key.ends_with(".0");
  const auto name = name_in(has_point ? key.substr(0, key.size() - 2) : key);
  if (!name && form_ == Form::kName) refuse("{} is not a sample's name", quote(key));
  if (!name) return unknown(quote(key) + " is neither a sample's name nor a file_name of the set");
  names_.require_lasting_names();
  if (const auto sample = set_.find(*name)) return *sample;
  if (set_.size() == 0) return unknown(fmt::format("no sample {}; the set is empty", *name));
  const auto last = static_cast<uint32_t>(set_.size() - 1);
  if (*name < set_.name_of(last))
    return unknown(fmt::format("no sample {}; it has been dropped", *name));
  return unknown(fmt::format("no sample {}; the set's last is {}", *name, sample_name(set_, last)));
}

std::optional<uint32_t> SampleKeys::name_in(std::string_view key) {
  std::vector<std::string_view> parts = split(key, '/');
  std::erase(parts, "");
  if (parts.empty()) return std::nullopt;
  if (key.find_first_of("/.") == std::string_view::npos) {
    const size_t plus = key.find('+');
    if (plus != std::string_view::npos && !is_digits(key.substr(plus + 1))) return std::nullopt;
    return parse_integer<uint32_t>(key.substr(0, plus));
  }
  if (const auto listed = name_in_listing(parts)) {
    const auto name = parse_integer<uint32_t>(listed->digits);
    names_.require_own_sample(parent_of(key.substr(0, listed->listing.data() - key.data() + 1)),
                              name.value_or(0));
    return name;
  }
  // What `ls` or `find .` prints in a listing, unless it may be a file that the set lacks.
  const std::string_view digits = leading_digits(parts.back());
  if (!is_sample_name(digits) || std::ranges::count(parts, "files") > 0 ||
      has_files_named_like_samples()) {
    return std::nullopt;
  }
  return parse_integer<uint32_t>(digits);
}

bool SampleKeys::has_files_named_like_samples() {
  if (has_numbered_files_) return *has_numbered_files_;
  bool is_found = false;
  for (size_t i = 0; i < set_.schema().columns.size(); ++i) {
    if (!is_path_column(set_.schema().columns[i])) continue;
    set_.scan(
        i,
        [&](uint64_t /*sample*/, const ValueView& path) {
          is_found = is_found ||
                     is_sample_name(leading_digits(base_name(std::get<std::string_view>(path))));
        },
        IfDamaged::kSkip);
  }
  return has_numbered_files_.emplace(is_found);
}

bool may_be_mounted_file(std::string_view key) { return file_names_in(key).size() > 1; }

bool is_sample_name(std::string_view text) {
  const auto name = parse_integer<uint32_t>(text);
  return name && fmt::format("{:08}", *name) == text;
}

std::string dropped_files_note(const Dataset& set, const NameSet& names) {
  constexpr size_t kMostShown = 5;
  const auto column = find_string_column(set.schema(), "file_name");
  const auto cursor = set.cursor();
  std::vector<std::string> shown;
  size_t tried = 0;
  for (auto name = names.begin(); column && name != names.end() && tried++ < kMostShown; ++name) {
    if (auto file = readable_value(*cursor, set.find(*name).value(), *column))
      shown.push_back(std::move(std::get<std::string>(*file)));
  }
  if (shown.empty()) return "";
  return fmt::format("dropped {}{}", join(shown, ", "), names.size() > shown.size() ? ", ..." : "");
}

}  // namespace shardfs
