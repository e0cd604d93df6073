#include "formats/mindrecord/history/history_writer.h"

#include <algorithm>
#include <ctime>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/fail.h"
#include "base/text.h"

namespace shardfs {
namespace {

Database start_history(File file) {
  const bool is_new = file.size() == 0;
  Database database = Database::open_to_write(std::move(file));
  database.execute(is_new ? fmt::format("BEGIN;{}", fmt::join(kHistoryTables, ";")) : "BEGIN");
  return database;
}

// Writes a history file that no reader can see yet.
class HistoryWriter {
 public:
  // `file` is empty, or a copy of a history to add to.
  explicit HistoryWriter(File file) : database_(start_history(std::move(file))) {}

  // Keeps values that the commit takes from a sample. Its add_commit() must follow.
  void keep_replaced(uint64_t commit, uint32_t name, const ReplacedValues& values) {
    if (values.empty()) return;
    add_start_.with(name, commit, chunk_start_ + chunk_.size()).step();
    write_stream(commit, encode_replaced(name, values));
    for (const auto& [column, bytes] : values) {
      if (bytes) write_stream(commit, *bytes);
    }
  }

  void add_commit(const CommitRecord& record, const Undo& undo) {
    if (!chunk_.empty()) write_chunk(record.number);
    chunk_start_ = 0;
    const std::string text =
        record.author.empty() ? record.message : record.message + kAuthorMark + record.author;
    Statement(database_, "INSERT INTO COMMITS VALUES(?,?,?,?,?,?,?,CAST(? AS BLOB))")
        .with(record.number, nanoseconds(record.time), record.added, record.dropped, record.changed,
              record.samples, text, encode_undo(undo))
        .step();
  }

  // Takes over the commits from `oldest` on, and what it needs to bring each of them back.
  void copy_commits(const HistoryFile& from, uint64_t oldest) {
    const std::vector<Undo> undos = from.undos_after(oldest);
    for (const CommitRecord& record : from.commits()) {
      if (record.number == oldest) add_commit(record, {});
      if (record.number > oldest) add_commit(record, undos.at(record.number - oldest - 1));
    }
    if (undos.empty()) return;
    const Database source = from.connect();
    for (Statement row(source, "SELECT * FROM REPLACED"); row.step();) {
      if (std::cmp_greater(row.integer(1), oldest))
        add_start_.with(row.integer(0), row.integer(1), row.integer(2)).step();
    }
    Statement row(source, "SELECT * FROM CHUNKS WHERE ID>=?");
    row.with(chunk_id(oldest + 1, 0));
    while (row.step()) add_chunk_.with(row.integer(0), row.text(1)).step();
    from.require_unchanged();
  }

  // Syncs the file.
  void finish(const HistoryHead& head) {
    database_.execute("DELETE FROM HEAD");
    Statement(database_, "INSERT INTO HEAD VALUES(CAST(? AS BLOB))").with(encode_head(head)).step();
    database_.execute("COMMIT");
    database_.file().sync();
  }

 private:
  void write_stream(uint64_t commit, std::string_view bytes) {
    while (!bytes.empty()) {
      const std::string_view part = bytes.substr(0, kHistoryChunk - chunk_.size());
      chunk_ += part;
      bytes.remove_prefix(part.size());
      if (chunk_.size() == kHistoryChunk) write_chunk(commit);
    }
  }

  void write_chunk(uint64_t commit) {
    add_chunk_.with(chunk_id(commit, chunk_start_), with_checksum(std::exchange(chunk_, {})))
        .step();
    chunk_start_ += kHistoryChunk;
  }

  Database database_;
  Statement add_start_{database_, "INSERT INTO REPLACED VALUES(?,?,?)"};
  Statement add_chunk_{database_, "INSERT INTO CHUNKS VALUES(?,CAST(? AS BLOB))"};
  std::string chunk_;
  uint64_t chunk_start_ = 0;
};

File history_to_add_to(Transaction& transaction, const ShardSet& set) {
  const History& history = set.history();
  // One that is not believed may still hold the only copy of dropped samples.
  const bool is_in_the_way = history.has_lost_edits && stat_path(set.name().history());
  if (is_in_the_way) transaction.deal_with_history(OldHistory::kIsSetAside);
  const std::string& model = set.shards().back()->file.path();
  if (!history.file) return transaction.new_history(model);
  const std::string path = set.name().history();
  if (open_bytes(path, set.context())->status().identity !=
      history.file->source().status().identity)
    fail(EBUSY, "{}: another program replaced it; nothing was changed", path);
  File file = transaction.next_history(model);
  history.file->require_unchanged();
  return file;
}

// rsync compares sizes and whole seconds, so a sample that changes needs a later second than any
// that it has had, even if that is still to come.
int64_t time_of_change(int64_t now, const NameRuns& earlier) {
  constexpr int64_t kSecond = 1'000'000'000;
  for (const NameRun& run : earlier) {
    if (!run.is_absent() && run.time < INT64_MAX - kSecond)
      now = std::max(now, (run.time / kSecond + 1) * kSecond);
  }
  return now;
}

// Adds the commit to the log and to the head, and finishes the file.
void record_commit(HistoryWriter& writer, const ShardSet& set, HistoryHead head,
                   CommitSummary summary) {
  const timespec now = current_time();
  head.has_edits |= !summary.edited.empty() || summary.changes_schema;

  NameRuns touched = std::move(summary.edited);
  const auto end = static_cast<uint32_t>(head.next_name + summary.appended);
  append_run(touched, {std::exchange(head.next_name, end), end});
  NameRuns staying = touched;
  std::erase_if(staying, [](const NameRun& run) { return run.is_absent(); });
  int64_t time = time_of_change(nanoseconds(now), head.names.within(staying));
  if (const auto& file = set.history().file; file && summary.restored > 0) {
    for (const Undo& earlier : file->undos_after(head.oldest))
      time = time_of_change(time, earlier.names);
  }
  for (NameRun& run : touched) run.time = run.is_absent() ? run.time : time;
  const Undo undo{head.names.within(touched),
                  summary.changes_schema ? std::optional(set.schema()) : std::nullopt};
  head.names = SampleNames(overlay_runs(head.names.runs(), touched));

  writer.add_commit(
      {++head.last, now, summary.restored + summary.appended, summary.dropped, summary.changed,
       head.names.size(), std::move(summary.message), commit_author()},
      undo);
  writer.finish(head);
}

}  // namespace

void require_loggable(const ShardSet& set, const std::string& message, uint64_t new_samples) {
  require_loggable(message);
  const auto& file = set.history().file;
  if (file &&
      (file->head().next_name + new_samples > kMaxNames || file->head().last == kMaxCommits))
    refuse("the set has used up its names or commits; `shardfs copy` starts them afresh");
}

void log_commit(Transaction& transaction, const ShardSet& set, std::span<const size_t> shards,
                std::span<const Header> headers, CommitSummary summary,
                const std::function<void(const ReplacedSink&)>& visit_replaced) {
  // Fewer rows may have come than were planned, since a file can vanish while it is read.
  summary.appended = summary.dropped - summary.restored;
  for (size_t i = 0; i < shards.size(); ++i)
    summary.appended += row_count(headers[i]) - set.shards()[shards[i]]->file.rows();
  if (!visit_replaced && summary.appended == 0) return;

  HistoryHead head = head_of(set);
  HistoryWriter writer(history_to_add_to(transaction, set));
  if (!set.history().file) writer.add_commit(set.log().commits.at(0), {});
  if (visit_replaced) {
    visit_replaced([&](uint32_t name, const ReplacedValues& values) {
      writer.keep_replaced(head.last + 1, name, values);
    });
  }
  for (size_t i = 0; i < shards.size(); ++i) {
    head.shards.at(shards[i]).mark =
        mark_of(headers[i], *open_bytes(transaction.written(i), set.context()));
  }
  require_loggable(set, summary.message, summary.appended);
  record_commit(writer, set, std::move(head), std::move(summary));
}

void prune_history(Transaction& transaction, const ShardSet& set, uint64_t oldest) {
  transaction.deal_with_history(OldHistory::kGoes);
  const HistoryFile* file = set.history().file.get();
  if (file == nullptr) return;
  HistoryWriter writer(transaction.new_history(set.name().history()));
  writer.copy_commits(*file, oldest);
  HistoryHead head = file->head();
  head.oldest = oldest;
  writer.finish(head);
}

}  // namespace shardfs
