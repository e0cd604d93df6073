#include "dataset/wrappers/concat.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/fail.h"
#include "base/text.h"
#include "dataset/column_names.h"
#include "dataset/schema.h"
#include "dataset/typed/column_source.h"
#include "dataset/wrappers/other_types.h"

namespace shardfs {
namespace {

// A column of a part.
struct PartColumn {
  const Dataset* set;
  size_t position;

  const Column& column() const { return set->schema().columns[position]; }
};

// Columns of one name that one type holds.
struct ColumnGroup {
  Column column;
  std::vector<PartColumn> members;
};

// It reads the column, but only where a float is set against an int64: pandas does that to a
// column of whole numbers in each shard that lacks one.
bool fits_double(const PartColumn& source) {
  if (source.column().type != Type::kInt64) return true;
  if (!is_single_valued(source.column())) return false;
  bool all_fit = true;
  source.set->scan(
      source.position,
      [&](uint64_t, const ValueView& value) {
        all_fit = all_fit && is_exact_as_double(std::get<int64_t>(value));
      },
      IfDamaged::kSkip);
  return all_fit;
}

std::optional<std::vector<int64_t>> common_shape(std::vector<int64_t> a, std::vector<int64_t> b) {
  if (a == b) return a;
  if (a.empty()) a = {1};
  if (b.empty()) b = {1};
  if (a.size() != b.size()) return std::nullopt;
  for (size_t i = 0; i < a.size(); ++i) a[i] = a[i] == b[i] ? a[i] : -1;
  if (std::ranges::count(a, -1) > 1) return std::nullopt;
  return a;
}

// Widens the group's column if that makes room for the newcomer.
bool admit(ColumnGroup& group, const PartColumn& newcomer) {
  Column& own = group.column;
  const Column& other = newcomer.column();
  const auto shape = common_shape(own.shape, other.shape);
  if (own.is_number() != other.is_number() || !shape) return false;
  if (own.is_integer() != other.is_integer() &&
      !(own.is_integer() ? std::ranges::all_of(group.members, fits_double) : fits_double(newcomer)))
    return false;
  if (own.type != other.type) {
    const bool are_integers = own.is_integer() && other.is_integer();
    own.type = !own.is_number() ? Type::kBytes : are_integers ? Type::kInt64 : Type::kFloat64;
  }
  own.shape = *shape;
  group.members.push_back(newcomer);
  return true;
}

std::vector<ColumnGroup> group_columns(const std::vector<DatasetPtr>& parts) {
  std::vector<ColumnGroup> groups;
  std::unordered_map<std::string_view, std::vector<size_t>> by_name;
  // A part without samples may bring a column, but has no say in the type of another's.
  for (const bool is_empty : {false, true}) {
    for (const DatasetPtr& part : parts) {
      if ((part->size() == 0) != is_empty) continue;
      for (size_t i = 0; i < part->schema().columns.size(); ++i) {
        const PartColumn source{part.get(), i};
        std::vector<size_t>& namesakes = by_name[source.column().name];
        const auto takes_it = [&](size_t id) { return is_empty || admit(groups[id], source); };
        if (std::ranges::any_of(namesakes, takes_it)) continue;
        namesakes.push_back(groups.size());
        groups.push_back({source.column(), {source}});
      }
    }
  }
  return groups;
}

// The first group of a name keeps it, and the others get their type after it.
void name_apart(std::vector<ColumnGroup>& groups, std::vector<std::string>& warnings) {
  std::unordered_set<std::string> taken;
  std::vector<std::string> names;
  for (const ColumnGroup& group : groups) {
    const Column& column = group.column;
    // With the dot it is not legal as written, so it gives way to a column that has that name.
    names.push_back(taken.insert(column.name).second
                        ? column.name
                        : fmt::format("{}.{}", column.name, type_name(column.type)));
  }
  std::vector<std::string> clashes;
  names = map_column_names(names, clashes);
  for (size_t i = 0; i < groups.size(); ++i) {
    Column& column = groups[i].column;
    const std::vector<PartColumn>& members = groups[i].members;
    if (const auto widened = std::ranges::find_if(
            members, [&](const PartColumn& member) { return member.column() != column; });
        widened != members.end()) {
      warnings.push_back(fmt::format("{}: {} is {} there, and is read as {} to suit other shards",
                                     widened->set->path(), column.name, describe(widened->column()),
                                     describe(column)));
    }
    if (names[i] == column.name) continue;
    warnings.push_back(
        fmt::format("{}: {} is {} there, unlike in earlier shards, so that is the column {}",
                    members[0].set->path(), column.name, describe(column), names[i]));
    column.name = names[i];
  }
}

SourceFeatures united_features(const std::vector<DatasetPtr>& parts,
                               const std::vector<ColumnGroup>& groups) {
  SourceFeatures features = parts[0]->provenance().features;
  for (const DatasetPtr& part : parts) features.merge(part->provenance().features);
  features.columns.clear();
  const auto filled =
      std::ranges::count_if(parts, [](const auto& part) { return part->size() > 0; });
  for (const ColumnGroup& group : groups) {
    std::vector<UnitedColumn> members;
    for (const PartColumn& member : group.members)
      members.push_back({member.column(), member.set->provenance().features});
    const bool is_everywhere =
        filled == 0 || (group.members[0].set->size() > 0 && std::ssize(members) == filled);
    if (auto source = united_source(group.column, members, is_everywhere))
      features.columns[group.column.name] = std::move(source);
  }
  return features;
}

// `positions` says where the union has each of the part's columns.
DatasetPtr with_types_of(const Schema& whole, const DatasetPtr& part,
                         const std::vector<uint32_t>& positions) {
  const std::vector<Column>& stored = part->schema().columns;
  std::vector<size_t> widened;
  for (size_t i = 0; i < positions.size(); ++i) {
    const Column& wanted = whole.columns[positions[i]];
    if (stored[i].type != wanted.type || stored[i].is_array() != wanted.is_array())
      widened.push_back(i);
  }
  if (widened.empty()) return part;
  Schema schema = part->schema();
  for (const size_t i : widened) {
    schema.columns[i] = whole.columns[positions[i]];
    schema.columns[i].name = stored[i].name;
  }
  return with_other_types(part, std::move(schema), std::move(widened), "widened");
}

}  // namespace

// It keeps a cursor of one part only, as each may hold buffers.
class Concat::PartCursor final : public Cursor {
 public:
  explicit PartCursor(const Concat& whole) : Cursor(whole, true), whole_(whole) {}

  ValueView value(uint64_t sample, size_t column) override {
    const Cell cell = move_to(sample, column);
    return cursor_->value(cell.sample, cell.column);
  }

  std::span<const ValueView> scalars(uint64_t sample) override {
    const uint64_t row = move_to(sample);
    const auto own = cursor_->scalars(row);
    scalars_.resize(whole_.schema_.columns.size());
    for (size_t i = 0; i < scalars_.size(); ++i) {
      const auto column = whole_.own_columns_[part_][i];
      scalars_[i] = column ? own[*column] : ValueView();
    }
    return scalars_;
  }

  void verify(uint64_t sample) override {
    const uint64_t row = move_to(sample);
    cursor_->verify(row);
  }

  uint64_t stored_size(uint64_t sample, size_t column) override {
    const Cell cell = move_to(sample, column);
    return cursor_->stored_size(cell.sample, cell.column);
  }

  std::string_view read_bytes(uint64_t sample, size_t column, uint64_t offset,
                              uint64_t length) override {
    const Cell cell = move_to(sample, column);
    return cursor_->read_bytes(cell.sample, cell.column, offset, length);
  }

  std::string_view peek(uint64_t sample, size_t column, uint64_t length) override {
    const Cell cell = move_to(sample, column);
    return cursor_->peek(cell.sample, cell.column, length);
  }

  uint64_t plain_size(uint64_t sample, size_t column) override {
    const Cell cell = move_to(sample, column);
    return cursor_->plain_size(cell.sample, cell.column);
  }

  std::string_view read_plain(uint64_t sample, size_t column, uint64_t offset,
                              uint64_t length) override {
    const Cell cell = move_to(sample, column);
    return cursor_->read_plain(cell.sample, cell.column, offset, length);
  }

  uint64_t sample_size(uint64_t sample) override {
    const uint64_t row = move_to(sample);
    return cursor_->sample_size(row);
  }

  Spelling spelling(uint64_t sample, size_t column) override {
    const uint64_t row = move_to(sample);
    const auto own = whole_.own_columns_[part_][column];
    return own ? cursor_->spelling(row, *own) : Spelling{.is_omitted = true};
  }

 private:
  bool is_present(uint64_t sample, size_t column) override {
    const uint64_t row = move_to(sample);
    const auto own = whole_.own_columns_[part_][column];
    return own && cursor_->has(row, *own);
  }

  // These two make `cursor_` that of the sample's part, and return positions in that part.
  Cell move_to(uint64_t sample, size_t column) {
    const uint32_t row = move_to(sample);
    return {row, whole_.own_columns_[part_][column].value()};
  }

  uint64_t move_to(uint64_t sample) {
    const PartStarts& firsts = whole_.first_samples_;
    if (!cursor_ || sample < firsts[part_] || sample >= firsts[part_ + 1]) {
      require_position(whole_, sample);
      const size_t part = firsts.part_of(sample);
      cursor_ = whole_.parts_[part]->cursor();
      part_ = part;
    }
    return sample - firsts[part_];
  }

  const Concat& whole_;
  size_t part_ = 0;
  std::unique_ptr<Cursor> cursor_;
  std::vector<ValueView> scalars_;
};

Concat::Concat(std::string set_path, std::vector<DatasetPtr> parts, std::vector<std::string> lines)
    : Dataset(parts.at(0)->context()),
      path_(std::move(set_path)),
      parts_(std::move(parts)),
      warnings_(std::move(lines)) {
  std::vector<ColumnGroup> groups = group_columns(parts_);
  name_apart(groups, warnings_);
  set_provenance({.features = united_features(parts_, groups)});
  // Where the union has each column of a part. A part without samples is never read.
  std::unordered_map<const Dataset*, std::vector<uint32_t>> positions;
  for (const ColumnGroup& group : groups) {
    for (const PartColumn& member : group.members) {
      if (member.set->size() == 0) continue;
      std::vector<uint32_t>& own = positions[member.set];
      own.resize(member.set->schema().columns.size());
      own[member.position] = schema_.columns.size();
    }
    schema_.columns.push_back(group.column);
  }
  std::vector<std::string> fields;
  const Schema* last = nullptr;
  for (DatasetPtr& part : parts_) {
    const std::vector<uint32_t>& in_union = positions[part.get()];
    const Schema& own = part->schema();
    if (schema_.description.empty()) schema_.description = own.description;
    if (last == nullptr || *last != own) {
      for (const std::string& field : own.index) {
        const size_t column = require_column(own, field);
        fields.push_back(in_union.empty() ? field : schema_.columns[in_union[column]].name);
      }
    }
    last = &own;
    part = with_types_of(schema_, part, in_union);
    first_samples_.add(part->size());
    first_names_.add(part->names_given());
    std::ranges::move(part->warnings(), std::back_inserter(warnings_));
    auto& in_part = own_columns_.emplace_back(schema_.columns.size());
    for (uint32_t i = 0; i < in_union.size(); ++i) in_part[in_union[i]] = i;
  }
  schema_.index = indexable(schema_, fields);
  if (exists()) in_context(path_, [&] { validate_schema(schema_); });
  if (size() > INT32_MAX) refuse("{}: more than {} samples in all", path_, INT32_MAX);
  if (first_names_.total() > UINT32_MAX) refuse("{}: more than {} names in all", path_, UINT32_MAX);
}

std::string Concat::format() const {
  std::vector<std::string> formats;
  for (const DatasetPtr& part : parts_) {
    std::string own = part->format();
    if (std::ranges::count(formats, own) == 0) formats.push_back(std::move(own));
  }
  return join(formats, " and ");
}

uint32_t Concat::name_of(uint32_t sample) const {
  const size_t id = first_samples_.part_of(sample);
  return first_names_[id] + parts_[id]->name_of(sample - first_samples_[id]);
}

std::optional<uint32_t> Concat::find(uint32_t name) const {
  if (name >= first_names_.total()) return std::nullopt;
  const size_t id = first_names_.part_of(name);
  const auto sample = parts_[id]->find(name - first_names_[id]);
  return sample ? std::optional<uint32_t>(first_samples_[id] + *sample) : std::nullopt;
}

std::string Concat::fingerprint() const {
  std::string all;
  for (const DatasetPtr& part : parts_) {
    const std::string own = part->fingerprint();
    if (own.empty()) return "";
    all += own + '\n';
  }
  return all;
}

uint64_t Concat::history_bytes() const {
  uint64_t bytes = 0;
  for (const DatasetPtr& part : parts_) bytes += part->history_bytes();
  return bytes;
}

std::vector<const Dataset*> Concat::origins() const {
  std::vector<const Dataset*> all;
  for (const DatasetPtr& part : parts_) std::ranges::copy(part->origins(), std::back_inserter(all));
  return all;
}

bool Concat::is_remote() const {
  return std::ranges::any_of(parts_, [](const DatasetPtr& part) { return part->is_remote(); });
}

bool Concat::prefers_batches() const {
  return std::ranges::any_of(parts_, &Dataset::prefers_batches);
}

ValueBounds Concat::bounds(uint32_t sample, size_t column) const {
  const size_t id = first_samples_.part_of(sample);
  const auto own = own_columns_[id][column];
  if (!own) return {first_samples_[id + 1]};
  ValueBounds known = parts_[id]->bounds(sample - first_samples_[id], *own);
  known.end += first_samples_[id];
  return known;
}

void Concat::read_values(std::span<const WantedSample> samples,
                         std::span<const WantedColumn> columns, const DamageSink& on_damage) const {
  while (!samples.empty()) {
    const size_t id = first_samples_.part_of(samples[0].sample);
    const auto end = std::ranges::lower_bound(samples.begin() + 1, samples.end(),
                                              first_samples_[id + 1], {}, &WantedSample::sample);
    std::vector<WantedSample> own_samples(samples.begin(), end);
    for (WantedSample& wanted : own_samples) wanted.sample -= first_samples_[id];
    std::vector<WantedColumn> own_columns;
    for (const auto& [column, sink] : columns) {
      if (const auto own = own_columns_[id][column]) own_columns.push_back({*own, sink});
    }
    if (!own_columns.empty()) parts_[id]->read_values(own_samples, own_columns, on_damage);
    samples = {end, samples.end()};
  }
}

std::function<void()> Concat::will_read(std::span<const Cell> cells) const {
  std::vector<std::function<void()>> endings;
  for (auto next = cells.begin(); next != cells.end();) {
    const size_t id = first_samples_.part_of(next->sample);
    std::vector<Cell> own_cells;
    for (; next != cells.end() && first_samples_.part_of(next->sample) == id; ++next) {
      if (const auto own = own_columns_[id][next->column])
        own_cells.push_back({static_cast<uint32_t>(next->sample - first_samples_[id]), *own});
    }
    std::ranges::sort(own_cells);
    endings.push_back(parts_[id]->will_read(own_cells));
  }
  return [endings = std::move(endings)] {
    for (const auto& ending : endings) ending();
  };
}

std::vector<ShardFacts> Concat::shard_facts() const {
  std::vector<ShardFacts> all;
  for (const DatasetPtr& part : parts_)
    std::ranges::move(part->shard_facts(), std::back_inserter(all));
  return all;
}

timespec Concat::modified(uint64_t sample) const {
  const size_t id = first_samples_.part_of(sample);
  return parts_[id]->modified(sample - first_samples_[id]);
}

std::unique_ptr<Cursor> Concat::cursor() const { return std::make_unique<PartCursor>(*this); }

DatasetPtr unite(std::string path, std::vector<DatasetPtr> parts,
                 std::vector<std::string> warnings) {
  if (parts.size() == 1 && warnings.empty() && parts[0]->path() == path) return parts[0];
  return std::make_shared<Concat>(std::move(path), std::move(parts), std::move(warnings));
}

}  // namespace shardfs
