#include "formats/mindrecord/history/history.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "formats/mindrecord/codec/header.h"
#include "formats/mindrecord/commit/journal.h"
#include "formats/mindrecord/patch/in_place.h"

namespace shardfs {
namespace {

constexpr uint64_t kProbedBytes = 2048;
constexpr uint64_t kProbesPerEnd = 16;
constexpr size_t kProbeSize = 3;

// Stops where the shard is cut short.
std::string probes_of(const Header& header, const ByteSource& file) {
  const std::vector<RowGroup> groups = row_groups(header);
  std::string probes;
  if (groups.empty() || was_edited(header)) return probes;
  for (const auto kind : {&RowGroup::raw, &RowGroup::blob}) {
    PageRange head = groups.front().*kind;
    head.end = std::min(head.end, head.begin + kProbedBytes);
    PageRange tail = groups.back().*kind;
    tail.begin = std::max({tail.begin, tail.end - std::min(tail.end, kProbedBytes),
                           tail.page == head.page ? std::min(head.end, tail.end) : 0});
    for (const PageRange& range : {head, tail}) {
      std::string bytes(range.end - range.begin, '\0');
      if (file.read_some(header.page_start(range.page) + range.begin, bytes) < bytes.size())
        return probes;
      const size_t step = bytes.size() / kProbesPerEnd + 1;
      for (size_t at = 0; at < bytes.size(); at += step)
        probes.append(hash_text(std::string_view(bytes).substr(at, step)), 0, kProbeSize);
    }
  }
  return probes;
}

std::string probes_of(const Shard& shard) {
  if (const auto known = shard.probes.get()) return *known;
  return *shard.probes.keep(probes_of(shard.file.header(), *shard.file.bytes()));
}

// One probe may differ, as a flipped bit must not cost the samples their names.
bool bears_mark(const Shard& shard, const ShardMark& mark) {
  if (outline_of(shard.file.header()) != mark.outline) return false;
  if (mark.probes.empty() || is_url(shard.file.path()))
    return true;  // They would cost round trips.
  const std::string probes = probes_of(shard);
  if (probes == mark.probes) return true;
  size_t differing = 0;
  for (size_t at = 0; at < std::min(probes.size(), mark.probes.size()); at += kProbeSize)
    differing += probes.compare(at, kProbeSize, mark.probes, at, kProbeSize) != 0 ? 1 : 0;
  return differing <= 1;
}

// The message of a first commit whose shards were edited under a history that is gone.
constexpr std::string_view kRenumbered = "numbered anew, as the history was lost";

using ShardSpan = std::span<const std::shared_ptr<Shard>>;

bool any_was_edited(ShardSpan shards) {
  return std::ranges::any_of(shards,
                             [](const auto& shard) { return was_edited(shard->file.header()); });
}

std::shared_ptr<ByteSource> open_if_there(const std::string& path, const std::string& pending,
                                          bool is_needed, Context& context) {
  try {
    return open_steady(path, pending, context);
  } catch (const Error& error) {
    if (error.code() == ENOENT || error.code() == ENAMETOOLONG) return nullptr;
    if (error.code() == EACCES && !is_needed) return nullptr;
    throw;
  }
}

// The file as it will be once the set's journal is finished; null if there is none.
std::shared_ptr<ByteSource> open_history(const SetName& set, bool is_needed) {
  const auto journal = is_url(set.directory) ? std::nullopt : read_journal(set);
  if (journal && journal->still_applies()) {
    if (!journal->has_history && journal->old_history != OldHistory::kStays) return nullptr;
    return open_if_there(set.history(), journal->pending_history(), is_needed, *set.context);
  }
  return open_if_there(set.history(), "", is_needed, *set.context);
}

bool describes(const HistoryHead& head, ShardSpan shards) {
  if (head.shards.size() != shards.size()) return false;
  uint64_t samples = 0;
  for (size_t id = 0; id < shards.size(); ++id) {
    const auto& [first_name, mark] = head.shards[id];
    if (head.names.count_below(first_name) != samples || !bears_mark(*shards[id], mark))
      return false;
    samples += shards[id]->file.rows();
  }
  return samples == head.names.size();
}

// Whether each shard still starts with the name that it had. MindSpore appends to all of a set's
// shards, which moves the samples of all but the first.
bool has_same_starts(const HistoryHead& head, ShardSpan shards) {
  uint64_t position = 0;
  for (size_t id = 0; id < std::min(shards.size(), head.shards.size()); ++id) {
    if (head.shards[id].first_name != position) return false;
    position += shards[id]->file.rows();
  }
  return true;
}

History history_of_member(ShardSpan shards, bool is_in_union) {
  const SetName& set = shards[0]->set;
  const bool is_edited = any_was_edited(shards);
  History history;
  // Names are positions then, and times are in the indexes: not worth a file or a request each.
  if (!is_edited && (is_in_union || is_url(set.directory))) return history;
  const auto give_up = [&](std::string_view cause, bool had_edits) {
    history.has_lost_edits = had_edits;
    history.problems.push_back(fmt::format(
        "{}; samples are named by position{}", cause,
        had_edits ? ", which may not be the names they had, and earlier commits are unknown" : ""));
  };
  try {
    auto source = open_history(set, is_edited);
    if (!source) {
      if (is_edited)
        give_up(set.history() + ": the set was edited, but its history is missing", true);
      return history;
    }
    history.bytes = source->status().size;
    const auto file = std::make_shared<HistoryFile>(std::move(source));
    if (describes(file->head(), shards)) {
      history.file = file;
    } else {
      give_up(
          set.history() + ": another program has changed the shards, so this history is not used",
          is_edited || file->head().has_edits || !has_same_starts(file->head(), shards));
    }
  } catch (const DataError& error) {
    give_up(fmt::format("{}, so this history is not used", error.what()), true);
  }
  return history;
}

CommitRecord sole_commit(const ShardSet& set) {
  CommitRecord record{.number = 1, .added = set.size(), .samples = set.size()};
  for (const auto& shard : set.shards()) {
    const timespec time = shard->file.status().modified;
    if (nanoseconds(time) > nanoseconds(record.time)) record.time = time;
  }
  record.message = set.history().has_lost_edits
                       ? std::string(kRenumbered)
                       : header_note(set.shards()[0]->file.header(), kMessageNote);
  return record;
}

// The names and times of a set that has no history.
SampleNames names_of(const ShardSet& set) {
  if (const SampleNames* names = set.history().names()) return *names;
  NameRuns runs;
  const auto time_of = [&](uint32_t sample) { return nanoseconds(set.modified(sample)); };
  for (uint32_t first = 0; first < set.size(); first = runs.back().end) {
    // The rows of one append are neighbours.
    const int64_t time = time_of(first);
    uint32_t last = first;
    for (auto end = static_cast<uint32_t>(set.first_sample(set.shard_of(first) + 1));
         last + 1 < end;) {
      const uint32_t middle = last + (end - last) / 2;
      (time_of(middle) == time ? last : end) = middle;
    }
    append_run(runs, {first, last + 1, std::max<int64_t>(time, 0)});
  }
  return SampleNames(std::move(runs));
}

}  // namespace

ShardMark mark_of(const Header& header, const ByteSource& bytes) {
  return {outline_of(header), probes_of(header, bytes)};
}

ShardMark mark_of(const Shard& shard) {
  return {outline_of(shard.file.header()), probes_of(shard)};
}

History History::of(ShardSpan shards) {
  if (shards.empty()) return {};
  if (shards.front()->set == shards.back()->set) return history_of_member(shards, false);
  History whole;
  NameRuns runs;
  uint64_t offset = 0;
  bool has_names = false;
  while (!shards.empty()) {
    const ShardSpan member = shards.first(shards[0]->file.header().shard_names.size());
    shards = shards.subspan(member.size());
    History own = history_of_member(member, true);
    whole.bytes += own.bytes;
    whole.has_lost_edits |= own.has_lost_edits;
    std::ranges::move(own.problems, std::back_inserter(whole.problems));

    uint64_t count = 0;
    for (const auto& shard : member) count += shard->file.rows();
    if (own.file) count = own.file->head().next_name;
    if (offset + count > kMaxNames)
      refuse("{}: the union has more than {} names", member[0]->set.path(), kMaxNames);
    const NameRuns positions = {{0, static_cast<uint32_t>(count), NameRun::kUnchanged}};
    for (const NameRun& run : own.file ? own.file->head().names.runs() : positions) {
      append_run(runs, {static_cast<uint32_t>(offset + run.first),
                        static_cast<uint32_t>(offset + run.end), run.time});
    }
    offset += count;
    if (!shards.empty()) whole.first_names.push_back(offset);
    has_names |= own.file != nullptr;
  }
  whole.union_names_given = offset;
  if (has_names) whole.union_names.emplace(std::move(runs));
  return whole;
}

void require_single_set(const ShardSet& set) {
  if (!set.exists()) fail(ENOENT, "{}: no such file or set", set.path());
  if (set.shards().front()->set == set.shards().back()->set) return;
  refuse("{}: a union has no commits of its own; name one of its sets", set.path());
}

HistoryHead head_of(const ShardSet& set) {
  if (set.history().file) return set.history().file->head();
  HistoryHead head;

  for (size_t id = 0; id < set.shards().size(); ++id) {
    head.shards.push_back(
        {static_cast<uint32_t>(set.first_sample(id)), mark_of(*set.shards()[id])});
  }

  head.next_name = set.size();
  head.names = names_of(set);
  return head;
}

uint64_t ShardSet::last_commit() const {
  if (!exists()) return 0;
  return history().file ? history().file->head().last : 1;
}

bool ShardSet::was_renumbered() const {
  const auto& file = history_->file;
  if (!file) return history_->has_lost_edits;
  return file->head().oldest == 1 && file->commits().at(0).message == kRenumbered;
}

bool ShardSet::has_past() const {
  const auto& file = history_->file;
  const bool has_old_commits = file ? file->head().oldest < file->head().last : history_->bytes > 0;
  // Even a pruned history knows which names have been used up.
  return has_old_commits || names_given() != size() || was_renumbered();
}

CommitLog ShardSet::log() const {
  require_single_set(*this);
  return {history_->file ? history_->file->commits() : std::vector{sole_commit(*this)},
          history_->bytes, history_->problems};
}

}  // namespace shardfs
