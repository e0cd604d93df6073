#include "formats/mindrecord/commit/journal.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/files/file.h"
#include "base/json.h"
#include "base/text.h"
#include "formats/mindrecord/codec/header.h"
#include "formats/mindrecord/read/shard_file.h"

namespace shardfs {
namespace {

// Only the last version is written, but a journal that an older release left is still finished.
constexpr uint64_t kPlainVersion = 1;
constexpr uint64_t kEditVersion = 2;
constexpr uint64_t kPatchVersion = 3;
constexpr std::string_view kSetAsideInfix = ".history-";
constexpr uint64_t kMaxJournalSize = 2 * kMaxHeaderSize;

bool is_commit_token(std::string_view text) {
  return text.size() == 16 && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool is_set_aside(const SetName& set, std::string_view file_name) {
  const std::string start = set.name + std::string(kSetAsideInfix);
  return file_name.starts_with(start) && file_name.ends_with(kIndexSuffix) &&
         is_commit_token(without_extension(file_name).substr(start.size()));
}

}  // namespace

std::string Journal::pending(size_t i) const {
  return fmt::format("{}-{}", set.file(pending_prefix()), i);
}

std::string Journal::history_set_aside() const {
  return fmt::format("{}{}{}{}", set.path(), kSetAsideInfix, token, kIndexSuffix);
}

bool Journal::still_applies() const {
  for (size_t i = 0; i < replaced_headers.size(); ++i) {
    // In this order, as the commit may be replacing the shard right now.
    const std::string header = read_header_text(*open_bytes(set.file(shards[i]), *set.context));
    if (hash_text(header) != replaced_headers[i] && stat_path(pending(i))) return false;
  }
  if (creates()) return true;
  const std::string before = framed_header(old_header);
  const std::string after = framed_header(new_header);
  std::string now(std::min(before.size(), after.size()), '\0');
  File::open_regular(set.file(shards[0])).read_some(0, now);
  for (size_t i = 0; i < now.size(); ++i) {
    const bool is_bar = i == kLengthSize && now[i] == kBarredHeader;
    if (now[i] != before[i] && now[i] != after[i] && !is_bar) return false;
  }
  return true;
}

std::string journal_json(const Journal& journal) {
  // A name is stored less the set's own, which leaves digits: JSON cannot hold every file name.
  const auto numbers = [&](std::vector<std::string> names) {
    for (std::string& name : names) name.erase(0, journal.set.name.size());
    return names;
  };
  return json_text(
      {{"version", kPatchVersion},
       {"token", journal.token},
       {"shards", numbers(journal.shards)},
       {"obsolete", numbers(journal.obsolete)},
       {"old_header", journal.old_header},
       {"new_header", journal.new_header},
       {"replaced_headers", journal.replaced_headers},
       {"history", journal.has_history ? 1 : 0},
       {"old_history", static_cast<int>(journal.old_history)},
       {"patches_index", journal.patches_index ? 1 : 0},
       {"patches_history", journal.patches_history ? 1 : 0},
       {"staging", percent_encode(journal.set.recorded_staging(journal.receipt_directory), "%")}});
}

Journal parse_journal(const SetName& set, std::string_view text) {
  const Json json = parse_json(text);
  const uint64_t version = count_member(json, "version");
  if (version < kPlainVersion || version > kPatchVersion) refuse("a newer shardfs wrote it");
  const auto names = [&](const char* key) {
    std::vector<std::string> result = text_list_member(json, key);
    for (std::string& name : result) {
      name.insert(0, set.name);
      if (!set.could_own(name)) refuse("{} is not a shard of this set", quote(name));
    }
    return result;
  };
  Journal journal{set,
                  text_member(json, "token"),
                  names("shards"),
                  names("obsolete"),
                  text_member(json, "old_header"),
                  text_member(json, "new_header"),
                  set.staging_from(percent_decode(text_member(json, "staging")).value_or(""))};
  if (!is_commit_token(journal.token)) refuse("{} is not a commit's token", quote(journal.token));
  journal.has_history = json.contains("history") && count_member(json, "history") != 0;
  if (version >= kPatchVersion) {
    journal.patches_index = count_member(json, "patches_index") != 0;
    journal.patches_history = count_member(json, "patches_history") != 0;
  }
  if (version >= kEditVersion) {
    journal.replaced_headers = text_list_member(json, "replaced_headers");
    const uint64_t fate = count_member(json, "old_history");
    if (fate > static_cast<uint64_t>(OldHistory::kIsSetAside)) refuse("a newer shardfs wrote it");
    journal.old_history = static_cast<OldHistory>(fate);
  }
  if ((journal.shards.empty() && (version == kPlainVersion || !journal.creates())) ||
      journal.shards.size() > (journal.creates() ? kMaxShards : 1) ||
      (!journal.replaced_headers.empty() &&
       journal.replaced_headers.size() != journal.shards.size())) {
    refuse("it names {}", count_of(journal.shards.size(), "shard"));
  }
  if (!journal.creates()) {
    parse_header(journal.old_header);
    parse_header(journal.new_header);
    if (!journal.obsolete.empty()) refuse("an append removes no shards");
  }
  return journal;
}

std::optional<Journal> read_journal(const SetName& set) {
  if (!stat_path(set.journal())) return std::nullopt;
  const std::string text = File::open_regular(set.journal()).read_all(kMaxJournalSize);
  return in_context(set.journal() + ": damaged journal", [&] { return parse_journal(set, text); });
}

std::vector<std::string> histories_set_aside(const SetName& set) {
  std::vector<std::string> paths;
  for (const DirectoryEntry& entry : File::open_directory(set.directory).list()) {
    if (is_set_aside(set, entry.name)) paths.push_back(set.file(entry.name));
  }
  return paths;
}

bool is_history_of(const SetName& set, std::string_view file_name) {
  return file_name == base_name(set.history()) || is_set_aside(set, file_name);
}

// A commit bars a header only while its journal exists, but may end between our look at the bar and
// our look for the journal. File times are too coarse to show that. One header can be barred by
// just two commits, the one that wrote it and the next. So if it is seen barred three times, with
// no journal in between, no commit is the cause.
bool is_left_barred(const SetName& set, const ByteSource& shard) {
  if (!is_barred(shard)) return false;
  const uint64_t length = load_little<uint64_t>(shard.read(0, kLengthSize).data());
  const auto look = [&] {
    return shard.read(kLengthSize, std::clamp<uint64_t>(length, 1, kMaxHeaderSize));
  };
  const std::string first = look();
  const auto has_stayed = [&] { return !stat_path(set.journal()) && look() == first; };
  return first[0] == kBarredHeader && has_stayed() && has_stayed();
}

std::string framed_header(std::string_view json) {
  std::string framed;
  append_little<uint64_t>(framed, json.size());
  return framed.append(json);
}

}  // namespace shardfs
