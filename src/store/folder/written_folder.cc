#include "store/folder/written_folder.h"

#include <algorithm>

#include "base/fail.h"
#include "base/files/path.h"
#include "formats/open_dataset.h"
#include "formats/own/own_shards.h"
#include "formats/registry.h"
#include "io/crypt/crypt.h"
#include "store/folder/new_shards.h"

namespace shardfs {
namespace {

class CursorWithoutSamples final : public Cursor {
 public:
  explicit CursorWithoutSamples(const Dataset& empty) : Cursor(empty, false) {}

  ValueView value(uint64_t sample, size_t /*column*/) override { return none<int64_t>(sample); }
  uint64_t stored_size(uint64_t sample, size_t /*column*/) override { return none<int>(sample); }
  std::string_view read_bytes(uint64_t sample, size_t /*column*/, uint64_t /*offset*/,
                              uint64_t /*length*/) override {
    return none<std::string_view>(sample);
  }
  uint64_t sample_size(uint64_t sample) override { return none<int>(sample); }

 private:
  template <typename Result>
  Result none(uint64_t sample) const {
    require_position(set(), sample);
    return {};
  }
};

}  // namespace

std::string advice_to_fork(const std::string& folder, std::string_view cause) {
  return fmt::format(
      "{0}: {1}, so no shards are added to it; `shardfs fork {0} NEW.shardfs` makes a set of it "
      "that takes new files",
      folder, cause);
}

WrittenFolder::WrittenFolder(SetName name) : StoredSet(*name.context), name_(std::move(name)) {}

WrittenFolder::WrittenFolder(SetName name, const std::vector<std::string>& shard_names)
    : WrittenFolder(std::move(name)) {
  const std::string folder = name_.path();
  samples_ = open_dataset({folder + "/"}, {.allows_plain = true}, context());
  card_ = FolderCard::of(folder, context());
  Provenance chosen = samples_->provenance();
  if (!chosen.named.empty()) chosen.named = {folder};
  set_provenance(std::move(chosen));
  shards_ = samples_->shard_facts();
  const OwnShardName first = OwnShardName::parse(shard_names.at(0)).value();
  format_ = format_with_extension(first.extension);
  has_splits_ = !first.split.empty();
  suffix_ = first.suffix;

  std::string cause;
  for (const ShardFacts& shard : shards_) {
    starts_.add(shard.samples);
    const std::string_view file = base_name(shard.path);
    const auto own = parent_of(shard.path) == folder ? OwnShardName::parse(file) : std::nullopt;
    if (own) last_part_ = std::max(last_part_, own->part);
    if (!own || own->split.empty() == has_splits_)
      cause = fmt::format("{} is not named as shardfs names the other shards", file);
  }
  if (!provenance().features.is_recorded) cause = "another program wrote its shards";
  if (!card_ && (has_splits_ || stat_path(join_path(folder, kCardName))))
    cause = fmt::format("its {} is missing, or another program wrote it", kCardName);
  if (!provenance().config.empty()) cause = "its README.md says which shards count";
  if (last_part_ >= kMaxParts) cause = fmt::format("it has had {} commits", kMaxParts);
  if (has_key(context())) cause = "a key is in use";
  if (!cause.empty()) {
    read_only_reason_ = advice_to_fork(folder, cause);
  } else if (shard_names.size() > shards_.size() && !has_folder_journal(name_)) {
    read_only_reason_ = fmt::format(
        "{}: it holds a part of a commit that cannot be finished here; remove its data-part{:05}-*",
        folder, OwnShardName::parse(shard_names.back()).value().part);
  }
}

std::vector<std::string> WrittenFolder::warnings() const {
  return samples_ ? samples_->warnings() : std::vector<std::string>();
}

const Schema& WrittenFolder::schema() const {
  static const Schema none;
  return samples_ ? samples_->schema() : none;
}

std::unique_ptr<Cursor> WrittenFolder::cursor() const {
  return samples_ ? samples_->cursor() : std::make_unique<CursorWithoutSamples>(*this);
}

void WrittenFolder::read_values(std::span<const WantedSample> samples,
                                std::span<const WantedColumn> columns,
                                const DamageSink& on_damage) const {
  if (samples_) samples_->read_values(samples, columns, on_damage);
}

std::function<void()> WrittenFolder::will_read(std::span<const Cell> cells) const {
  return samples_ ? samples_->will_read(cells) : StoredSet::will_read(cells);
}

std::vector<std::string> WrittenFolder::remembered_settings() const {
  if (!exists()) return {};
  return {card_ ? card_->remembered_settings : ""};
}

std::vector<ClassCount> WrittenFolder::classes_in(size_t shard, IfDamaged if_damaged) const {
  return count_classes(ClassColumns(schema()), [&](size_t column, const ValueSink& sink) {
    scan_range(column, starts_[shard], starts_[shard + 1], sink, if_damaged);
  });
}

}  // namespace shardfs
