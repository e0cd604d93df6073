#include "formats/fork/fork_set.h"

#include <unistd.h>

#include <algorithm>

#include "base/files/path.h"
#include "base/json.h"
#include "base/text.h"
#include "formats/fork/column_reader.h"

namespace shardfs {
namespace {

class ForkValues final : public OwnValues {
 public:
  ForkValues(const ForkSet& set, const std::vector<const ForkColumn*>& held)
      : set_(set), held_(held), base_size_(set.found_base().set->size()), readers_(held.size()) {}

  bool touches(uint32_t sample) override {
    if (!set_.state().dropped_columns.empty()) return true;
    for (size_t column = 0; column < held_.size(); ++column) {
      if (covers(sample, column)) return true;
    }
    return false;
  }
  bool covers(uint32_t sample, size_t column) override {
    const uint32_t slot = slot_of(sample);
    return held_[column] != nullptr ? reader(column).covers(slot) : slot >= base_size_;
  }
  bool has(uint32_t sample, size_t column) override {
    return held_[column] != nullptr && reader(column).has(slot_of(sample));
  }
  ValueView value(uint32_t sample, size_t column) override {
    return reader(column).value(slot_of(sample));
  }
  uint64_t size(uint32_t sample, size_t column) override {
    return reader(column).size(slot_of(sample));
  }
  std::string_view read(uint32_t sample, size_t column, uint64_t offset, uint64_t length) override {
    return reader(column).read(slot_of(sample), offset, length);
  }

 private:
  uint32_t slot_of(uint32_t sample) {
    if (sample < first_ || sample - first_ >= run_.length) {
      run_ = set_.order().slots_from(sample);
      first_ = sample;
    }
    return run_.first + (sample - first_);
  }

  ForkColumnReader& reader(size_t column) {
    if (readers_[column]) return *readers_[column];
    if (held_[column] == nullptr)
      refuse("{}: a sample has no value of {}", set_.path(), set_.schema().columns[column].name);
    readers_[column] = std::make_unique<ForkColumnReader>(set_.file(), *held_[column], base_size_);
    return *readers_[column];
  }

  const ForkSet& set_;
  const std::vector<const ForkColumn*>& held_;
  uint64_t base_size_;
  std::vector<std::unique_ptr<ForkColumnReader>> readers_;
  uint32_t first_ = 0;
  DroppedSlots::KeptRun run_;  // It starts at that sample.
};

}  // namespace

ForkOrder::ForkOrder(const ForkFile& file, const ForkState& state, const Dataset& base)
    : base_(base),
      base_size_(base.size()),
      first_added_name_(base.names_given()),
      slots_(state.slots),
      dropped_(file, state.drops, state.slots) {
  if (slots_ < base_size_ || names_given() > kMaxNames || size() != state.commit.samples)
    damaged("{}: its numbers of samples do not agree", file.path());
  require_backed_samples(file.path(), size(), base_size_, file.head().end());
}

void require_backed_samples(const std::string& path, uint64_t samples, uint64_t base_samples,
                            uint64_t file_bytes) {
  constexpr uint64_t kMostWithoutValues = 1'000'000;
  if (samples > base_samples + file_bytes + kMostWithoutValues)
    refuse("{}: more than {} of its samples have no value at all", path, kMostWithoutValues);
}

uint32_t ForkOrder::name_of_slot(uint32_t slot) const {
  return slot < base_size_ ? base_.name_of(slot) : first_added_name_ + (slot - base_size_);
}

std::optional<uint32_t> ForkOrder::slot_named(uint32_t name) const {
  if (name < first_added_name_) return base_.find(name);
  if (name >= names_given()) return std::nullopt;
  return base_size_ + (name - first_added_name_);
}

DroppedSlots::KeptRun ForkOrder::slots_from(uint32_t sample) const {
  if (sample >= size()) fail(ERANGE, "no sample {}; the set has {}", sample, size());
  return dropped_.kept_at(sample);
}

uint32_t ForkOrder::name_of(uint32_t sample) const {
  return name_of_slot(slots_from(sample).first);
}

std::optional<uint32_t> ForkOrder::find(uint32_t name) const {
  const auto slot = slot_named(name);
  if (!slot || dropped_.contains(*slot)) return std::nullopt;
  return dropped_.kept_below(*slot);
}

BaseRun ForkOrder::base_run(uint32_t sample) const {
  const auto [slot, length] = slots_from(sample);
  if (slot >= base_size_) return {std::nullopt, length};
  return {slot, static_cast<uint32_t>(std::min<uint64_t>(length, base_size_ - slot))};
}

ForkFilePtr open_fork_file(const std::string& as_typed, Context& context) {
  return std::make_shared<ForkFile>(open_bytes(
      is_url(as_typed) ? resolve_location(as_typed, context) : real_path(as_typed), context));
}

BaseRecord read_base_record(const ForkFile& file, const ForkState& state) {
  const std::string text = file.read(state.base);
  auto record = in_context(file.path(), [&] { return BaseRecord::from_json(parse_json(text)); });
  if (record.is_encrypted && !file.key())
    refuse("{}: its base is encrypted, but the fork is not encrypted", file.path());
  return record;
}

ForkSetPtr ForkSet::open(const std::string& as_typed, const OpenOptions& options, Context& context,
                         const ForkSet* earlier) {
  ForkFilePtr file = open_fork_file(as_typed, context);
  // A user who gives a key expects every byte to be authenticated.
  if (has_key(context) && !file->key() && !options.allows_plain)
    refuse("{}: the fork is not encrypted; leave out key_file to read it", file->path());
  ForkState state = ForkState::read(*file, file->head());
  std::shared_ptr<const ForkBase> base;
  if (earlier != nullptr && earlier->state_.base.hash == state.base.hash) {
    base = earlier->base_;
  } else {
    base = std::make_shared<ForkBase>(
        open_base(read_base_record(*file, state), file->path(), options, context));
  }
  auto set = std::make_shared<ForkSet>(std::move(file), std::move(state), std::move(base));
  if (const std::string& named = set->base_->named; !named.empty()) {
    Provenance chosen = set->provenance();
    chosen.settings["base"] = named;
    set->set_provenance(std::move(chosen));
  }
  return set;
}

ForkSet::ForkSet(ForkFilePtr file, ForkState state, std::shared_ptr<const ForkBase> base)
    : StoredSet(file->source().context()),
      file_(std::move(file)),
      state_(std::move(state)),
      base_(std::move(base)),
      name_(SetName::split(file_->path(), context())),
      order_(std::make_shared<ForkOrder>(*file_, state_, *base_->set)) {
  const Dataset& below = *base_->set;
  const Schema columns =
      in_context(file_->path(), [&] { return state_.schema_over(below.schema()); });
  std::map<std::string_view, const ForkColumn*> by_name;
  for (const ForkColumn& held : state_.columns) by_name[held.column.name] = &held;
  Overlay::Layer layer;
  layer.replaced_columns.emplace();
  for (const Column& column : columns.columns) {
    if (by_name[column.name] != nullptr) layer.replaced_columns->push_back(held_.size());
    held_.push_back(by_name[column.name]);
  }
  if (columns != below.schema()) layer.schema = columns;
  layer.order = order_;
  layer.open = [this](const Overlay&) { return std::make_unique<ForkValues>(*this, held_); };
  layer.modified = [this](uint32_t sample) { return time_of_change(sample); };
  overlay_ = std::make_unique<Overlay>(base_->set, std::move(layer));

  // The shards of a base at an earlier commit need not add up to its size.
  uint64_t slot = 0;
  for (const ShardFacts& shard : below.shard_facts()) {
    shard_slots_.push_back(std::min(slot, below.size()));
    slot += shard.samples;
  }
  shard_slots_.push_back(shard_slots_.empty() ? 0 : below.size());
  shard_slots_.push_back(state_.slots);

  Provenance chosen{.named = {file_->path()}, .features = below.provenance().features};
  chosen.features.is_recorded = false;
  if (std::vector<GivenRun> runs = base_->record.given_runs; !runs.empty()) {
    // The added samples are one more set.
    runs.push_back({static_cast<uint32_t>(base_->record.names_given),
                    std::ranges::max(runs, {}, &GivenRun::set).set + 1});
    chosen.given_runs = [runs] { return runs; };
  }
  for (size_t i = 0; i < held_.size(); ++i) {
    const std::string& column = columns.columns[i].name;
    if (held_[i] != nullptr || state_.slots > below.size()) chosen.features.edited.insert(column);
    if (held_[i] != nullptr && held_[i]->added_by != 0) chosen.features.forget(column);
  }
  set_provenance(std::move(chosen));
}

bool ForkSet::is_remote() const { return file_->source().is_remote() || overlay_->is_remote(); }

std::string ForkSet::format() const { return "fork of " + overlay_->format(); }

uint32_t ForkSet::start_of(size_t shard) const {
  return order_->dropped().kept_below(shard_slots_[shard]);
}

std::vector<ShardFacts> ForkSet::shard_facts() const {
  std::vector<ShardFacts> shards = overlay_->shard_facts();
  shards.push_back({path(), 0, file_->head().end(), file_->head().end(), state_.commit.time});
  for (size_t shard = 0; shard < shards.size(); ++shard)
    shards[shard].samples = start_of(shard + 1) - start_of(shard);
  return shards;
}

std::string ForkSet::fingerprint() const {
  const std::string below = base_->set->fingerprint();
  if (below.empty() || file_->key()) return "";
  // The head's hash covers every record of every kept commit.
  return fmt::format("{} fork {:016x} {}", below, file_->head().hash, last_commit());
}

std::optional<timespec> ForkSet::time_of_change(uint32_t sample) const {
  const uint32_t slot = order_->slots_from(sample).first;
  const uint64_t base_size = base_->set->size();
  int64_t time = state_.columns_time;
  for (const ForkColumn& held : state_.columns) {
    try {
      ForkColumnReader reader(*file_, held, base_size);
      if (const LeafEntry* entry = reader.entry(slot)) time = std::max(time, entry->time);
    } catch (const DataError&) {
      return state_.commit.time;  // Reading the value reports the damage.
    }
  }
  if (time != 0) return time_from_nanoseconds(time);
  return slot < base_size ? std::nullopt : std::optional(state_.commit.time);
}

std::function<void()> ForkSet::will_read(std::span<const Cell> cells) const {
  // A disk reads ahead by itself, as a commit's values lie in the order of their samples.
  for (const Cell cell : cells.first(file_->source().is_remote() ? cells.size() : 0)) {
    if (held_[cell.column] == nullptr) continue;
    try {
      ForkColumnReader reader(*file_, *held_[cell.column], base_->set->size());
      const LeafEntry* entry = reader.entry(order_->slots_from(cell.sample).first);
      if (entry != nullptr && entry->kept == Kept::kApart)
        ApartValue::decode(entry->bytes).will_read(*file_);
    } catch (const DataError&) {
      break;  // Reading the value reports the damage.
    }
  }
  return overlay_->will_read(cells);
}

std::string ForkSet::read_only_reason() const {
  const std::string place = path();
  if (is_url(place))
    return place + ": a fork at a URL is read-only; `shardfs fork` makes a local fork of it";
  if (name_.name.size() > kMaxWritableName) {
    return fmt::format("{}: a name past {} bytes leaves no room for a commit's files", place,
                       kMaxWritableName);
  }
  if (stat_path(place).value_or(Stat{}).st_nlink > 1)
    return place + ": the fork has another hard link, which a commit would change too";
  if (::access(place.c_str(), W_OK) != 0) return place + ": cannot be written";
  return "";
}

std::vector<std::string> ForkSet::remembered_settings() const {
  std::vector<std::string> texts;
  for (const StoredSet* stored : stored_origins(*base_->set))
    std::ranges::move(stored->remembered_settings(), std::back_inserter(texts));
  return texts;
}

bool ForkSet::is_untouched(size_t shard, std::span<const size_t> columns) const {
  const uint32_t first = shard_slots_[shard];
  const uint32_t end = shard_slots_[shard + 1];
  bool is_same = end <= base_->set->size() && start_of(shard + 1) - start_of(shard) == end - first;
  for (const size_t column : columns) {
    if (!is_same || held_[column] == nullptr) continue;
    is_same = held_[column]->added_by == 0;
    for (uint32_t key = first / kLeafSlots; is_same && key < leaf_count(end); ++key) {
      const RecordPlace place = find_leaf(*file_, held_[column]->values, key).place;
      is_same = !place || key * kLeafSlots + file_->parsed<ValueLeaf>(place)->at(0).index >= end;
    }
  }
  return is_same;
}

std::vector<ClassCount> ForkSet::classes_in(size_t shard, IfDamaged if_damaged) const {
  const ClassColumns columns(schema());
  const StoredSet* stored = as_stored(*base_->set);
  if (stored != nullptr && state_.dropped_columns.empty() && shard < stored->shard_count() &&
      is_untouched(shard, {{columns.name.value(), columns.label.value_or(*columns.name)}}))
    return stored->classes_in(shard, if_damaged);
  return count_classes(columns, [&](size_t column, const ValueSink& sink) {
    scan_range(column, start_of(shard), start_of(shard + 1), sink, if_damaged);
  });
}

std::vector<uint64_t> ForkSet::samples_holding(
    size_t column, const std::unordered_set<std::string_view>& texts) const {
  const StoredSet* stored = as_stored(*base_->set);
  const auto in_base = overlay_->base_column(column);
  const ForkColumn* held = held_[column];
  if (texts.empty() || stored == nullptr || !in_base || (held != nullptr && held->added_by != 0))
    return StoredSet::samples_holding(column, texts);
  // Only those that the base finds, and those with a value of the fork's own, can have one.
  NameSet slots;
  for (const uint64_t slot : stored->samples_holding(*in_base, texts)) slots.insert(slot);
  const auto add_entries = [&](const TreeLeaf& /*none*/, const TreeLeaf& leaf) {
    const auto values = file_->parsed<ValueLeaf>(leaf.place);
    for (size_t nth = 0; nth < values->size(); ++nth)
      slots.insert(leaf.key * kLeafSlots + values->at(nth).index);
  };
  if (held != nullptr)
    visit_differing_leaves(*file_, {}, held->values, leaf_count(state_.slots), add_entries);
  std::vector<uint64_t> samples;
  const auto reader = cursor();
  for (const uint32_t slot : slots) {
    if (slot >= state_.slots || order_->dropped().contains(slot)) continue;
    const uint32_t sample = order_->dropped().kept_below(slot);
    if (reader->has(sample, column) &&
        texts.contains(std::get<std::string_view>(reader->value(sample, column))))
      samples.push_back(sample);
  }
  return samples;
}

}  // namespace shardfs
