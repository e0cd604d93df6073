#include "reader/opened_set.h"

#include <filesystem>
#include <map>

#include "base/fail.h"
#include "base/files/file.h"
#include "base/files/path.h"
#include "base/log.h"
#include "base/text.h"
#include "dataset/history/lineage.h"
#include "dataset/schema.h"
#include "formats/as_bytes.h"
#include "formats/open_dataset.h"
#include "ingest/classes/class_numbers.h"
#include "ingest/ingest_formats.h"
#include "ingest/setting_table.h"
#include "io/location.h"
#include "io/remote/http/web_url.h"
#include "io/remote/hub/hub.h"

namespace shardfs {
namespace {

constexpr uint8_t kForPrograms = kForOpening | kForReading;
constexpr std::string_view kAsBytesKey = "as_bytes";

[[noreturn]] void refuse_program_setting(const std::string& key) {
  if (find_setting(key) != nullptr) refuse("{} is a setting for mounting or writing", key);
  // Hugging Face's load_dataset takes this keyword.
  if (key == "split") refuse("split is no setting; choose one by a step, such as \"split=train\"");
  std::vector<std::string> known = {std::string(kAsBytesKey)};
  for (const SettingUsers users : {kForOpening, kForReading}) {
    for (const Setting& setting : settings_of(users)) known.emplace_back(setting.about.key);
  }
  refuse("there is no setting {}; {}", quote(key),
         suggestion(key, known, "`shardfs query --help` lists them"));
}

// It is never destroyed, as a static Reader may outlive any static made after it.
Context& plain_context() {
  static Context* const context = [] {
    auto* made = new Context;
    add_ingest_formats(*made);
    return made;
  }();
  return *context;
}

// The program may change its directory before a worker opens the set again.
std::string lasting_location(const std::string& as_typed, Context& context) {
  if (as_typed.empty() || as_typed.find('\0') != std::string::npos)
    refuse("{} names no set", quote(as_typed));
  if (is_url(as_typed)) return safe_location(as_typed, context);
  if (looks_like_mount(as_typed) && stat_path(join_path(as_typed, "@head=1"))) {
    refuse("{}: that is in a mount; name the set itself, which its info.json gives, and any steps",
           as_typed);
  }
  return std::filesystem::absolute(as_typed).string();
}

// What stays the same of a snapshot when its set takes further commits.
std::string outline_digest(const Dataset& set) {
  return hash_text(fmt::format("{} {} {}", set.size(),
                               set.size() == 0 ? 0 : set.name_of(set.size() - 1),
                               json_text(columns_to_json(set.schema().columns))));
}

// Not the set's fingerprint, which also changes with chmod. That should not end a training run.
std::string files_digest(const Dataset& set) {
  std::string facts;
  for (const ShardFacts& shard : set.shard_facts()) {
    facts += fmt::format("{} {} {} {} {}\n", shard.path, shard.samples, shard.bytes,
                         nanoseconds(shard.modified), shard.version);
  }
  return hash_text(facts);
}

// JSON holds only UTF-8, and a path is any bytes.
template <typename Pairs>
Json described_pairs(const Pairs& pairs) {
  Json list = Json::array();
  for (const auto& [key, value] : pairs)
    list.push_back(Json::array({percent_encode(key, "%"), percent_encode(value, "%")}));
  return list;
}

Json described_texts(const std::vector<std::string>& texts) {
  Json list = Json::array();
  for (const std::string& text : texts) list.push_back(percent_encode(text, "%"));
  return list;
}

std::vector<std::string> texts_described(const Json& list) {
  std::vector<std::string> texts;
  for (const Json& text : list)
    texts.push_back(percent_decode(text.get<std::string>()).value_or(""));
  return texts;
}

ReaderSettings pairs_described(const Json& list) {
  ReaderSettings pairs;
  for (const Json& pair : list) {
    const std::vector<std::string> both = texts_described(pair);
    pairs.emplace_back(both.at(0), both.at(1));
  }
  return pairs;
}

// Leaves out the shards that a folder has gained. If one is gone, the digests will tell.
void keep_described_shards(FoundSet& found, const std::vector<std::string>& described) {
  std::map<std::string, size_t> positions;
  for (const std::string& path : found.listed_shards()) positions.emplace(path, positions.size());
  std::vector<size_t> kept;
  for (const std::string& path : described) {
    if (const auto place = positions.find(path); place != positions.end())
      kept.push_back(place->second);
  }
  if (!kept.empty()) found.keep_shards(kept);
}

}  // namespace

OpenedSet::OpenedSet(const std::vector<std::string>& sets, const ReaderSettings& settings) {
  if (sets.empty()) refuse("no set is named");
  add_ingest_formats(context_);
  take_settings(settings);
  open_named(sets);
}

OpenedSet::OpenedSet(const std::string& set) : own_context_(nullptr), context_(plain_context()) {
  open_named({set});
}

void OpenedSet::open_named(const std::vector<std::string>& sets) {
  for (const std::string& set : sets) locations_.push_back(lasting_location(set, context_));
  const FoundSet found(locations_, texts_, context_);
  stored_ = found.open({.settings = texts_});
  set_ = with_arrays_as_bytes(stored_, as_bytes_);
  if (!found.is_mixed()) listed_shards_ = found.listed_shards();
  for (const std::string& warning : set_->warnings()) log_line(warning);
}

OpenedSet::OpenedSet(const Json& description)
    : locations_(texts_described(member(description, "sets"))),
      listed_shards_(texts_described(member(description, "shards"))),
      identity_(member(description, "identity")) {
  add_ingest_formats(context_);
  for (const auto& [location, url] : pairs_described(member(description, "urls")))
    add_secret_url(location, url, context_);
  for (const auto& [repository, commit] : pairs_described(member(description, "hub")))
    pin_hub_commit(repository, commit, context_);
  take_settings(pairs_described(member(description, "settings")));
  try {
    stored_ = open_as_described(description);
  } catch (const Error& error) {
    if (!description.value("lacks_secrets", false)) throw;
    reword(error,
           "{}; a pickle leaves out the password and the query of a URL, so open the set in this "
           "process, or use token_file",
           error.what());
  }
  set_ = with_arrays_as_bytes(stored_, as_bytes_);
}

void OpenedSet::take_settings(const ReaderSettings& settings) {
  std::map<std::string_view, int> counts;
  for (const auto& [key, value] : settings) {
    const Setting* setting = find_setting(key, kForPrograms);
    if (setting == nullptr && key != kAsBytesKey) refuse_program_setting(key);
    if (++counts[key] > 1 && (setting == nullptr || !setting->about.repeats))
      refuse("{} takes one value", key);
    if (setting == nullptr) {
      as_bytes_ = value;
    } else {
      take_setting(*setting, value, context_, texts_);
    }
  }
  parse_settings(texts_);  // A format that has no use for a bad value would not refuse it.
}

DatasetPtr OpenedSet::open_as_described(const Json& description) {
  FoundSet found(locations_, texts_, context_);
  keep_described_shards(found, listed_shards_);
  DatasetPtr set = found.open({.settings = texts_});
  const Json& identity = member(description, "identity");
  const uint64_t commit = count_member(identity, "commit");
  const Lineage* lineage = origin_lineage(*set);
  const bool has_moved_on = commit > 0 && lineage != nullptr && lineage->last_commit() > commit;
  if (has_moved_on) set = set->at_commit(commit);
  if (outline_digest(*set) != text_member(identity, "outline") ||
      (!has_moved_on && files_digest(*set) != text_member(identity, "files"))) {
    fail(ESTALE, "{}: the set has changed since the view was opened; open it again", set->path());
  }
  return set;
}

void OpenedSet::require_agreed_labels() const {
  if (!texts_.contains("classes")) require_one_numbering(*stored_);
}

Json OpenedSet::description(Secrets secrets) const {
  Context& context = stored_->context();
  SettingTexts texts = given_settings(context.access());
  texts.insert(texts_.begin(), texts_.end());
  if (!as_bytes_.empty()) texts.emplace(kAsBytesKey, as_bytes_);
  ReaderSettings settings;
  for (const auto& [key, text] : texts) {
    const Setting* setting = find_setting(key, kForPrograms);
    for (const std::string_view value :
         setting != nullptr ? setting->values_in(text) : std::vector<std::string_view>{text})
      settings.emplace_back(key, safe_location(std::string(value), context));
  }
  Json identity = identity_;
  if (identity.is_null()) {
    const Lineage* lineage = origin_lineage(*stored_);
    identity = {{"commit", lineage != nullptr ? lineage->last_commit() : 0},
                {"outline", outline_digest(*stored_)},
                {"files", files_digest(*stored_)}};
  }
  auto urls = secret_urls(context);
  const bool lacks_secrets = secrets == Secrets::kLeftOut && !urls.empty();
  if (lacks_secrets) urls.clear();
  return {{"sets", described_texts(locations_)},
          {"settings", described_pairs(settings)},
          {"shards", described_texts(listed_shards_)},
          {"hub", described_pairs(hub_commits(context))},
          {"urls", described_pairs(urls)},
          {"lacks_secrets", lacks_secrets},
          {"identity", identity}};
}

}  // namespace shardfs
