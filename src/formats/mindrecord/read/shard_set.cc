#include "formats/mindrecord/read/shard_set.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/files/path.h"
#include "dataset/schema.h"
#include "formats/common/file_set.h"
#include "formats/mindrecord/find/set_finder.h"
#include "formats/mindrecord/history/history.h"
#include "formats/mindrecord/read/row_reader.h"

namespace shardfs {
namespace {

std::string cut_short_line(const ShardFile& file) {
  return file.path() +
         ": cut short; reading a lost value gives EIO, and the step @intact leaves out its sample";
}

}  // namespace

SharedSet ShardSet::open(const std::vector<std::string>& as_typed, IfCutShort if_cut_short,
                         Context& context) {
  auto set = find_set(as_typed, if_cut_short, nullptr, context);
  if (set->exists()) return set;
  fail_no_such_set(as_typed[0], context);
}

SharedSet ShardSet::open_or_empty(const std::string& as_typed, Context& context,
                                  const SharedShards* earlier) {
  return find_set({as_typed}, IfCutShort::kRefuse, earlier, context);
}

SharedSet ShardSet::empty(SetName name) {
  return std::make_shared<ShardSet>(std::move(name), SharedShards{});
}

ShardSet::ShardSet(SetName name, SharedShards shards)
    : StoredSet(*name.context),
      name_(std::move(name)),
      shards_(std::move(shards)),
      schema_(shards_.empty() ? Schema{} : shards_[0]->file.header().schema) {
  for (const auto& shard : shards_) first_samples_.add(shard->file.rows());
  if (size() > kMaxSamples) refuse("{}: more than {} samples", name_.path(), kMaxSamples);
  history_ = std::make_shared<History>(History::of(shards_));
}

std::string ShardSet::format() const {
  return fmt::format("MindRecord {}", shards_.at(0)->file.header().version());
}

std::vector<ShardFacts> ShardSet::shard_facts() const {
  std::vector<ShardFacts> facts;
  for (const auto& shard : shards_) {
    const ShardFile& file = shard->file;
    const Header& header = file.header();
    facts.push_back({file.path(), file.rows(), file.status().size, file.status().stored_size,
                     file.status().modified});
    facts.back().version = file.status().version;
    facts.back().details = {{"pages", std::ssize(header.pages)},
                            {"version", std::string(header.version())},
                            {"header_size", static_cast<int64_t>(header.header_size)},
                            {"page_size", static_cast<int64_t>(header.page_size)}};
    if (file.is_cut_short()) facts.back().damage = cut_short_line(file);
  }
  return facts;
}

std::vector<std::string> ShardSet::warnings() const {
  std::vector<std::string> lines;
  for (const auto& shard : shards_) {
    if (shard->file.is_cut_short()) lines.push_back(cut_short_line(shard->file));
  }
  if (std::string advice = repair_advice(); !advice.empty()) lines.push_back(std::move(advice));
  if (history_->has_lost_edits) std::ranges::copy(history_->problems, std::back_inserter(lines));
  return lines;
}

std::string ShardSet::fingerprint() const {
  std::string stamps;
  for (const auto& shard : shards_) {
    const ShardFile& file = shard->file;
    if (file.is_encrypted() || !has_telling_stamp(file.status(), file.is_remote())) return "";
    // An append writes its rows before its header, and `repair` changes only the index.
    const auto index = file.is_remote() ? std::nullopt : stat_path(index_path(file.path()));
    stamps += fmt::format("{} {} {} {}\n", file.path(), stamp_of(file.status()), file.rows(),
                          index ? nanoseconds(index->st_ctim) : 0);
  }
  return stamps;
}

std::unique_ptr<Cursor> ShardSet::cursor() const { return std::make_unique<RowReader>(*this); }

uint32_t ShardSet::name_of(uint32_t sample) const {
  const SampleNames* names = history_->names();
  return names != nullptr ? names->name_of(sample) : sample;
}

std::optional<uint32_t> ShardSet::find(uint32_t name) const {
  const SampleNames* names = history_->names();
  return names != nullptr ? names->find(name) : FormatSet::find(name);
}

uint64_t ShardSet::names_given() const {
  return history_->file ? history_->file->head().next_name
                        : std::max(history_->union_names_given, size());
}

DatasetPtr ShardSet::at_commit(uint64_t commit) const {
  if (commit != last_commit()) return past_set(shared_from_this(), commit);
  require_single_set(*this);
  return shared_from_this();
}

uint64_t ShardSet::history_bytes() const { return history_->bytes; }

timespec ShardSet::modified(uint64_t sample) const {
  const SampleNames* names = history_->names();
  const int64_t time = names != nullptr ? names->time_of(sample) : NameRun::kUnchanged;
  if (time != NameRun::kUnchanged) return time_from_nanoseconds(time);
  const size_t shard = shard_of(sample);
  return shards_.at(shard)->index.modified(sample - first_samples_[shard]);
}

const BlobCodec& ShardSet::blob_codec(const Shard& shard) const {
  return shard.file.header().packs_integers ? packing_codec_ : plain_codec_;
}

std::string ShardSet::repair_advice() const {
  for (const auto& shard : shards_) {
    if (shard->file.is_costly()) continue;  // No repair reaches it, and its index is not open yet.
    const std::string problem =
        shard->is_renamed ? shard->file.path() + ": the set was renamed" : shard->index.problem();
    if (!problem.empty()) return fmt::format("{}; run `shardfs repair` on the set", problem);
  }
  return "";
}

std::string ShardSet::read_only_reason() const {
  for (const auto& shard : shards_) {
    if (!shard->file.is_costly()) continue;
    return fmt::format("{}: {} set is read-only; `shardfs copy` writes a changed one", name_.path(),
                       shard->file.is_remote() ? "a remote" : "an encrypted");
  }
  if (std::string advice = repair_advice(); !advice.empty() || !exists()) return advice;
  const Shard& last = *shards_.back();
  const std::string& path = last.file.path();
  if (last.set != shards_[0]->set) return name_.path() + ": the set is a union of files";
  if (std::ranges::any_of(shards_, [](const auto& shard) { return shard->file.is_hashed(); })) {
    return name_.path() + ": the set is hashed, and an append would break the hash";
  }
  if (last.file.header().schema.columns != schema_.columns) {
    return path + ": its header lists the columns in another order than the first shard's";
  }
  if (!name_.could_own(base_name(path))) return path + ": the shard's name has no number";
  if (name_.name.size() > kMaxWritableName) {
    return fmt::format("{}: a name past {} bytes leaves no room for a commit's files", path,
                       kMaxWritableName);
  }
  if (real_path(path) != path) return path + ": the shard is a link, apart from its index";
  if (stat_path(path).value_or(Stat{}).st_nlink > 1) {
    return path + ": the shard has another hard link, whose index an append would leave stale";
  }
  if (::access(path.c_str(), W_OK) != 0 && errno != ENOENT) return path + ": cannot be written";
  return "";
}

bool ShardSet::starts_member(size_t shard) const {
  return shard == 0 || shards_[shard]->set != shards_[shard - 1]->set;
}

std::vector<uint32_t> ShardSet::first_names_of_members() const { return history_->first_names; }

std::optional<uint64_t> ShardSet::page_size() const {
  return exists() ? std::optional(shards_.back()->file.header().page_size) : std::nullopt;
}

RowMeter ShardSet::meter(const Schema& schema) const {
  // An append keeps the last shard's version, which says whether integer arrays are packed.
  const bool packs = !exists() || shards_.back()->file.header().packs_integers;
  return [raw_codec = RawCodec(schema), blob_codec = BlobCodec(schema, packs),
          records = std::string()](const Row& row) mutable {
    records.clear();
    raw_codec.encode(row, records);
    const uint64_t raw = records.size();
    blob_codec.encode(row, records);
    return RecordSizes{kLengthSize + raw, kLengthSize + records.size() - raw};
  };
}

std::vector<std::string> ShardSet::remembered_settings() const {
  std::vector<std::string> texts;
  for (size_t id = 0; id < shards_.size(); ++id) {
    const Header& header = shards_[id]->file.header();
    if (id > 0 && header.statistics == shards_[id - 1]->file.header().statistics) continue;
    const bool has_note =
        header.statistics.find(fmt::format("\"{}\"", kSettingsNote)) != std::string::npos;
    if (texts.emplace_back(header_note(header, kSettingsNote)).empty() && has_note)
      damaged("their entry in the header holds no text");
  }
  return texts;
}

// ImageNetToMR writes each partition as a set of its own, with one shard.
std::vector<std::pair<std::string, StoredSetPtr>> ShardSet::other_partitions() const {
  std::vector<std::pair<std::string, StoredSetPtr>> partitions;
  if (shards_.size() != 1) return partitions;
  const std::string_view own = base_name(shards_[0]->file.path());
  const SetName family{name_.directory, std::string(without_number(own))};
  if (family.name == own) return partitions;
  for (const std::string& file : files_in_the_way(family)) {
    if (file == own) continue;
    const auto other = in_context("its classes may be in another partition",
                                  [&] { return open({family.file(file)}); });
    if (other->shard_count() == 1 && same_columns(other->schema(), schema_))
      partitions.emplace_back(file, other);
  }
  return partitions;
}

}  // namespace shardfs
