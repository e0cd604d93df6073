#include "store/folder/folder_store.h"

#include <fcntl.h>

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/parallel.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "formats/own/compression.h"
#include "formats/own/own_shards.h"
#include "formats/own/text_writers.h"
#include "formats/registry.h"
#include "store/folder/folder_plan.h"
#include "store/folder/new_shards.h"
#include "store/set_files.h"

namespace shardfs {
namespace {

// Sends what it has written on to the disk as it goes, so that the last sync has little to wait
// for. In a dry run it has no file, and writes nothing.
class FileSink final : public ByteSink {
 public:
  // `shown_path` is where the file will be in the end.
  FileSink(File file, std::string shown_path)
      : file_(std::move(file)), path_(std::move(shown_path)) {}

  const std::string& path() const override { return path_; }

  void write(std::string_view bytes) override {
    constexpr size_t kMostGathered = 256 << 10;
    if (gathered_.size() + bytes.size() > kMostGathered) {
      put(gathered_);
      gathered_.clear();
    }
    if (bytes.size() > kMostGathered) return put(bytes);
    gathered_ += bytes;
  }

  // Makes it durable.
  void close() {
    put(gathered_);
    std::exchange(file_, {}).sync();
  }

 private:
  void put(std::string_view bytes) {
    constexpr uint64_t kMostUnsent = 8 << 20;
    if (bytes.empty() || !file_) return;
    file_.write(written_, bytes);
    written_ += bytes.size();
    if (written_ - sent_ < kMostUnsent) return;
    ::sync_file_range(file_.descriptor(), static_cast<off_t>(sent_),
                      static_cast<off_t>(written_ - sent_), SYNC_FILE_RANGE_WRITE);
    sent_ = written_;
  }

  File file_;
  std::string path_;
  std::string gathered_;
  uint64_t written_ = 0;
  uint64_t sent_ = 0;
};

// A MindRecord set called train, whose shards are train0 and on, comes before a directory train.
void require_no_namesake(const SetName& name) {
  if (!stat_path(name.directory) || !has_first_shard(name)) return;
  fail(EEXIST,
       "{}: a MindRecord set has this name, and would be read in the folder's place; choose "
       "another name",
       name.path());
}

constexpr uint64_t kWriterBuffers = 32 << 20;

// To stay within 512 MiB, of which the readers' shared caches may take the rest. Each thread has a
// reader's buffers, a writer's for each split, and the row.
size_t threads_for(const FolderPlan& plan, const RowSource& rows) {
  constexpr uint64_t kMemory = 320 << 20;
  constexpr uint64_t kReaderBuffers = 64 << 20;
  if (!rows.is_parallel()) return 1;
  return std::min<uint64_t>(std::max<size_t>(core_count(), 2),
                            kMemory / (kReaderBuffers + plan.most_splits_in_range * kWriterBuffers +
                                       3 * rows.largest_record()));
}

// The cores that the ranges leave idle encode and compress, each with a writer's buffers.
size_t helpers_for(const FolderPlan& plan, const RowSource& rows) {
  constexpr size_t kMostHelpers = 8;
  const size_t ranges = std::clamp<size_t>(threads_for(plan, rows), 1, plan.bounds.size() - 1);
  if (ranges >= core_count() || rows.largest_record() > kWriterBuffers) return 0;
  return std::min(core_count(), kMostHelpers) / (ranges * plan.most_splits_in_range);
}

// A shard gets its name once all are written, since that says how many there are.
struct WrittenShard {
  std::string draft_name;
  std::string split;
  uint64_t samples = 0;
  std::vector<std::string> notes = {};
  Json features = {};
};

// Writes a range of rows, into a shard for each split.
class RangeWriter {
 public:
  RangeWriter(const FolderPlan& plan, const Format& format, const NewShards& files,
              std::string shown_path, size_t range)
      : plan_(plan),
        format_(format),
        files_(files),
        shown_path_(std::move(shown_path)),
        range_(range) {}

  void add(uint64_t row, Cells cells) {
    OpenShard& shard = shard_for(plan_.split_of(cells));
    shard.writer->add(plan_.output.first_position + row, plan_.stored_cells(cells, stored_));
    ++shard.written.samples;
  }

  std::vector<WrittenShard> finish() {
    if (plan_.output.samples == 0) shard_for("");
    std::vector<WrittenShard> all;
    for (OpenShard& shard : shards_) {
      shard.written.notes = shard.writer->finish();
      shard.written.features = shard.writer->features();
      if (shard.compressor) shard.compressor->finish();
      shard.file->close();
      all.push_back(std::move(shard.written));
    }
    return all;
  }

 private:
  struct OpenShard {
    WrittenShard written;
    std::unique_ptr<FileSink> file = {};
    std::unique_ptr<CompressingSink> compressor = {};
    std::unique_ptr<ShardWriter> writer = {};
  };

  OpenShard& shard_for(const std::string& split) {
    for (OpenShard& shard : shards_) {
      if (shard.written.split == split) return shard;
    }
    OpenShard shard{{fmt::format("shard-{}-{}", range_, shards_.size()), split}};
    shard.file = std::make_unique<FileSink>(files_.create(shard.written.draft_name), shown_path_);
    shard.compressor = CompressingSink::make(compression_with_suffix(plan_.suffix), *shard.file,
                                             plan_.output.helper_threads);
    shard.writer = format_.write(
        plan_.output, shard.compressor ? static_cast<ByteSink&>(*shard.compressor) : *shard.file);
    return shards_.emplace_back(std::move(shard));
  }

  const FolderPlan& plan_;
  const Format& format_;
  const NewShards& files_;
  std::string shown_path_;
  size_t range_;
  std::vector<OpenShard> shards_;
  std::vector<std::optional<ValueView>> stored_;
};

// They differ only where some shards lack a part, or cannot tell.
Json common_features(const std::vector<WrittenShard>& shards) {
  Json fullest;
  for (const WrittenShard& shard : shards) {
    if (shard.features.is_null()) return {};
    if (shard.features.size() > fullest.size()) fullest = shard.features;
  }
  return fullest;
}

// Adds shards to a folder, and never changes one that is there.
class FolderStore final : public Store {
 public:
  FolderStore(SetName name, const Format* format, WriteMode mode, bool is_dry_run)
      : name_(std::move(name)), format_(format), overwrites_(mode == WriteMode::kOverwrite) {
    // Before the lock, so that nothing is written beside a folder that is refused.
    if (!has_folder_journal(name_)) require_fit(mode);
    if (is_dry_run) return;
    lock_ = std::make_unique<SetLock>(name_);
    refresh();
    require_fit(mode);
  }

  // The shards are opened only when they are wanted, as a new tar would be read once more for it.
  StoredSetPtr set() const override { return folder(); }
  const SetLock& lock() const override { return *lock_; }

  void refresh() override {
    recover_folder(*lock_);
    if (!overwrites_ && own_shards_in(name_.path()) != shard_names_) set_.reset();
  }

  CommitResult commit(const Commit& commit) override {
    if (commit.restores || (commit.delta != nullptr && !commit.delta->empty())) refuse_change();
    const std::shared_ptr<const WrittenFolder> before = folder();
    const JoinedRows none;
    const RowSource& rows = commit.rows != nullptr ? *commit.rows : none;
    CommitResult result;
    result.samples = before->size();
    result.shards = before->shard_count();
    if (rows.size() == 0 && (before->exists() || commit.new_set.schema.columns.empty())) {
      if (!commit.is_dry_run) consume(commit.receipt);  // That needs no journal.
      return result;
    }
    if (format_ == nullptr) fail(ENOENT, "{}: no such folder of shards", name_.path());

    FolderPlan plan =
        in_context(name_.path(), [&] { return FolderPlan(*before, *format_, commit, rows); });
    result.notes = plan.notes;
    result.bytes = rows.total_bytes(0, rows.size());
    result.commit = before->last_commit() + 1;
    FileSink nowhere({}, name_.path());
    format_->write(plan.output, nowhere);  // It refuses what the format cannot hold.
    if (commit.is_dry_run) {
      result.added = rows.size();
      result.shards += plan.shards;
    } else {
      plan.output.helper_threads = helpers_for(plan, rows);
      for (const WrittenShard& shard : write(*before, plan, commit, rows)) {
        result.added += shard.samples;
        ++result.shards;
        for (const std::string& note : shard.notes) {
          if (std::ranges::count(result.notes, note) == 0) result.notes.push_back(note);
        }
      }
    }
    result.samples += result.added;
    return result;
  }

  Pruned prune(uint64_t /*keep*/, bool /*is_dry_run*/) override { refuse_change(); }

 private:
  [[noreturn]] void refuse_change() const {
    fail(EROFS,
         "{0}: a folder of shards only takes new samples; `shardfs fork {0} NEW.shardfs` makes a "
         "set of it that can be edited",
         name_.path());
  }

  std::shared_ptr<const WrittenFolder> folder() const {
    if (set_) return set_;
    shard_names_ = overwrites_ ? std::vector<std::string>() : own_shards_in(name_.path());
    set_ = shard_names_.empty() ? std::make_shared<WrittenFolder>(name_)
                                : std::make_shared<WrittenFolder>(name_, shard_names_);
    return set_;
  }

  void require_fit(WriteMode mode) {
    const std::string path = name_.path();
    if (mode == WriteMode::kCreate || overwrites_) {
      require_free_folder(path, overwrites_);
      return require_no_namesake(name_);
    }
    if (!folder()->exists()) {
      if (mode == WriteMode::kAppend) fail(ENOENT, "{}: no such folder of shards", path);
      if (is_local_folder(path)) {
        for (const DirectoryEntry& entry : File::open_directory(path).list())
          fail(EROFS, "{}", advice_to_fork(path, "shardfs did not write its " + entry.name));
      }
      return require_fit(WriteMode::kCreate);
    }
    if (const std::string why = set_->read_only_reason(); !why.empty()) fail(EROFS, "{}", why);
    const Format* own = set_->written_format();
    if (format_ != nullptr && format_ != own) {
      refuse("{}: its shards are {}, so it takes no {}; say {} instead, or name another folder",
             path, own->title, format_->title, own->key);
    }
    if (stat_path(path).value().st_dev != stat_path(name_.directory).value().st_dev)
      fail(EROFS, "{}", advice_to_fork(path, "it is a mount point"));
    format_ = own;
  }

  std::vector<WrittenShard> write_rows(const NewShards& files, const FolderPlan& plan,
                                       const Commit& commit, const RowSource& rows) const {
    const auto file_name = find_string_column(plan.schema, "file_name");
    std::vector<std::vector<WrittenShard>> ranges(plan.bounds.size() - 1);
    const auto fill = [&](size_t range, const auto& count_row) {
      RangeWriter writer(plan, *format_, files, name_.path(), range);
      rows.read_cells(plan.bounds[range], plan.bounds[range + 1], [&](uint64_t row, Cells cells) {
        try {
          writer.add(row, cells);
        } catch (const DataError& error) {
          const std::optional<ValueView> name = file_name ? cells[*file_name] : std::nullopt;
          if (!name) throw;
          reword(error, "{}: {}", std::get<std::string_view>(*name), error.what());
        }
        count_row();
      });
      ranges[range] = writer.finish();
    };
    write_shards(ranges.size(), threads_for(plan, rows), rows.size(), commit.progress, fill);
    std::vector<WrittenShard> shards;
    for (std::vector<WrittenShard>& own : ranges)
      std::ranges::move(own, std::back_inserter(shards));
    return shards;
  }

  std::vector<WrittenShard> write(const WrittenFolder& before, const FolderPlan& plan,
                                  const Commit& commit, const RowSource& rows) {
    const std::vector<std::string> earlier = shard_names_;
    const NewShards files(*lock_, commit.new_set.sources);
    std::vector<WrittenShard> shards = write_rows(files, plan, commit, rows);
    if (commit.after_reading) commit.after_reading();
    if (shards.empty()) return shards;  // Every file vanished while it was read.

    std::vector<std::string> names = earlier;
    for (size_t i = 0; i < shards.size(); ++i) {
      names.push_back(OwnShardName{before.last_commit() + 1, i, shards.size(), shards[i].split,
                                   std::string(format_->extension), plan.suffix}
                          .text());
      files.rename(shards[i].draft_name, names.back());
    }
    // A plain copy stays a folder of nothing but shards, which is what many loaders expect.
    if (!commit.new_set.is_copy || plan.split_column || is_text_format(*format_)) {
      const FolderCard card{
          is_text_format(*format_) ? schema_of_text(plan.output) : plan.output.schema,
          plan.output.extensions,
          before.exists() ? before.remembered_settings()[0] : commit.new_set.remembered_settings,
          common_features(shards)};
      const File file = files.create(kCardName);
      file.write(0, card.text(names));
      file.sync();
    }
    if (before.exists()) {
      files.publish_in_folder(commit.receipt, earlier);
    } else {
      files.publish_as_folder(commit.receipt, overwrites_);
    }
    overwrites_ = false;
    set_.reset();
    return shards;
  }

  SetName name_;
  const Format* format_;
  bool overwrites_;
  std::unique_ptr<SetLock> lock_;
  mutable std::shared_ptr<const WrittenFolder> set_;
  mutable std::vector<std::string> shard_names_;  // Those that were there when it was opened.
};

}  // namespace

bool is_shard_folder(const std::string& as_typed, Context& context) {
  if (is_url(as_typed)) return false;
  const SetName name = SetName::split(real_path(as_typed), context);
  return has_folder_journal(name) ||
         (!own_shards_in(name.path()).empty() && !has_first_shard(name));
}

bool is_folder_of_shards(const StoredSet& set) {
  return dynamic_cast<const WrittenFolder*>(&set) != nullptr;
}

const Format* folder_format_in(const SettingTexts& settings) {
  const auto to = settings.find("to");
  const Format* format = to != settings.end() ? &format_to_write(to->second) : nullptr;
  return format != nullptr && format->write != nullptr ? format : nullptr;
}

std::unique_ptr<Store> open_folder_store(const std::string& as_typed, const Format* format,
                                         WriteMode mode, bool is_dry_run, Context& context) {
  return std::make_unique<FolderStore>(SetName::split(real_path(as_typed), context), format, mode,
                                       is_dry_run);
}

}  // namespace shardfs
