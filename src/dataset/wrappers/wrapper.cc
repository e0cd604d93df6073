#include "dataset/wrappers/wrapper.h"

#include <algorithm>
#include <unordered_map>

#include "base/fail.h"

namespace shardfs {

uint64_t OwnValues::size(uint32_t sample, size_t column) {
  return std::get<std::string_view>(value(sample, column)).size();
}

std::string_view OwnValues::read(uint32_t sample, size_t column, uint64_t offset, uint64_t length) {
  return part_of_bytes(value(sample, column), offset, length);
}

Wrapper::Wrapper(DatasetPtr base, std::optional<Schema> schema,
                 const std::optional<std::vector<size_t>>& made_columns)
    : Dataset(base->context()),
      base_(std::move(base)),
      schema_(std::move(schema)),
      replaces_values_(!made_columns) {
  set_provenance(base_->provenance());
  const std::vector<Column>& stored = base_->schema().columns;
  if (schema_) {
    std::unordered_map<std::string_view, size_t> by_name;
    for (size_t i = 0; i < stored.size(); ++i) by_name[stored[i].name] = i;
    std::vector<bool> is_kept(stored.size());
    for (const Column& column : schema_->columns) {
      ColumnOrigin& origin = columns_.emplace_back(ColumnOrigin{{}, {}, replaces_values_});
      const auto found = by_name.find(column.name);
      if (found == by_name.end()) continue;
      origin.namesake = found->second;
      is_kept[found->second] = stored[found->second] == column;
      if (is_kept[found->second]) origin.in_base = found->second;
    }
    for (size_t i = 0; i < stored.size(); ++i) {
      has_lost_columns_ |= !is_kept[i];
      if (stored[i].is_blob() && !is_kept[i]) lost_blobs_.push_back(i);
    }
  } else {
    for (size_t i = 0; i < stored.size(); ++i) columns_.push_back({i, i, replaces_values_});
  }
  if (!made_columns) return;
  for (const size_t column : *made_columns) columns_[column].may_be_own = true;
}

Wrapper::Wrapper(DatasetPtr base, Schema renamed)
    : Wrapper(std::move(base), std::nullopt, std::vector<size_t>()) {
  schema_ = std::move(renamed);
}

void Wrapper::replace_only(const std::vector<size_t>& columns) {
  for (ColumnOrigin& origin : columns_) origin.may_be_own = !origin.in_base;
  for (const size_t column : columns) columns_[column].may_be_own = true;
}

std::unique_ptr<OwnValues> Wrapper::own_values(Cursor& /*base*/) const {
  struct NoValues final : OwnValues {
    bool touches(uint32_t /*sample*/) override { return false; }
    bool covers(uint32_t /*sample*/, size_t /*column*/) override { return false; }
    ValueView value(uint32_t /*sample*/, size_t /*column*/) override { return {}; }
  };
  return std::make_unique<NoValues>();
}

std::unique_ptr<Cursor> Wrapper::cursor() const { return std::make_unique<WrapperCursor>(*this); }

void Wrapper::read_values(std::span<const WantedSample> samples,
                          std::span<const WantedColumn> columns,
                          const DamageSink& on_damage) const {
  const auto may_be_own = [&](const WantedColumn& one) { return columns_[one.column].may_be_own; };
  if (std::ranges::any_of(columns, may_be_own)) return merge_values(samples, columns, on_damage);
  std::vector<WantedColumn> base_columns;
  for (const auto& [column, sink] : columns)
    base_columns.push_back({base_column(column).value(), sink});
  if (!replaces_values_) return base_->read_values(samples, base_columns, on_damage);
  std::vector<WantedSample> base_samples;
  base_samples.reserve(samples.size());
  BasePositions positions(*this);
  for (const auto [sample, tag] : samples) {
    const auto in_base = positions(sample);
    if (!in_base) break;
    base_samples.push_back({*in_base, tag});
  }
  base_->read_values(base_samples, base_columns, on_damage);
  if (base_samples.size() < samples.size())
    merge_values(samples.subspan(base_samples.size()), columns, on_damage);
}

// The base reads its own values fastest. The cursor reads what lies between those that it gives.
void Wrapper::merge_values(std::span<const WantedSample> samples,
                           std::span<const WantedColumn> columns,
                           const DamageSink& on_damage) const {
  std::vector<WantedColumn> base_columns;
  WrapperCursor reader(*this);
  std::vector<size_t> done(columns.size());  // By column, how many of the samples.
  const auto catch_up = [&](size_t nth, size_t goal) {
    if (done[nth] == goal) return;
    reader.read_values(samples.subspan(done[nth], goal - done[nth]), columns.subspan(nth, 1),
                       on_damage);
    done[nth] = goal;
  };
  for (size_t nth = 0; nth < columns.size(); ++nth) {
    const auto in_base = base_column(columns[nth].column);
    if (!in_base) continue;
    const auto pass_on = [&, nth](uint64_t at, const ValueView& value) {
      if (reader.is_own(samples[at].sample, columns[nth].column)) return;
      catch_up(nth, at);
      columns[nth].sink(samples[done[nth]++].tag, value);
    };
    base_columns.push_back({*in_base, pass_on});
  }
  std::vector<WantedSample> base_samples;
  BasePositions positions(*this);
  for (uint32_t at = 0; at < samples.size() && !base_columns.empty(); ++at) {
    if (const auto sample = positions(samples[at].sample)) base_samples.push_back({*sample, at});
  }
  // A damaged value counts only if the wrapper shows it, and then the cursor meets it again.
  base_->read_values(base_samples, base_columns, [](const Error&) {});
  for (size_t nth = 0; nth < columns.size(); ++nth) catch_up(nth, samples.size());
}

ValueBounds Wrapper::bounds(uint32_t sample, size_t column) const {
  const auto in_base = base_sample(sample);
  if (columns_[column].may_be_own || !base_column(column) || !in_base) return {size()};
  ValueBounds known = base_->bounds(*in_base, base_column(column).value());
  known.end = count_below(base_->name_of(known.end - 1) + 1);
  return known;
}

std::function<void()> Wrapper::will_read(std::span<const Cell> cells) const {
  std::vector<Cell> stored;
  BasePositions positions(*this);
  for (const Cell cell : cells) {
    const auto sample = positions(cell.sample);
    const auto column = columns_[cell.column].namesake;
    if (sample && column) stored.push_back({*sample, static_cast<uint32_t>(*column)});
  }
  std::ranges::sort(stored);
  return base_->will_read(stored);
}

WrapperCursor::WrapperCursor(const Wrapper& wrapper)
    : Cursor(wrapper, true),
      wrapper_(wrapper),
      base_(wrapper.base().cursor()),
      own_(wrapper.own_values(*base_)) {}

void WrapperCursor::seek(uint64_t sample) {
  if (sample == sample_) return;
  require_position(wrapper_, sample);
  in_base_ = positions_(sample);
  sample_ = sample;
}

bool WrapperCursor::is_own(uint64_t sample, size_t column) {
  seek(sample);
  return (wrapper_.columns_[column].may_be_own || !in_base_) && own_->covers(sample, column);
}

// Only an earlier commit has samples and columns that are not in the base and not covered.
Cell WrapperCursor::base_cell(size_t column) const {
  const auto in_base = wrapper_.base_column(column);
  if (in_base_ && in_base) return {*in_base_, static_cast<uint32_t>(*in_base)};
  damaged("{}: sample {:08}, column {}: the history lacks this value", wrapper_.path(),
          wrapper_.name_of(sample_), wrapper_.schema().columns[column].name);
}

// A damaged value is there, and throws when it is read.
bool WrapperCursor::is_present(uint64_t sample, size_t column) {
  try {
    if (is_own(sample, column)) return own_->has(sample, column);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::kDamaged) throw;
    return true;
  }
  const auto in_base = wrapper_.base_column(column);
  return !in_base_ || !in_base || base_->has(*in_base_, *in_base);
}

ValueView WrapperCursor::value(uint64_t sample, size_t column) {
  if (is_own(sample, column)) return own_->value(sample, column);
  const Cell cell = base_cell(column);
  return base_->value(cell.sample, cell.column);
}

std::span<const ValueView> WrapperCursor::scalars(uint64_t sample) {
  seek(sample);
  if (!wrapper_.schema_ && in_base_ && !own_->touches(sample)) return base_->scalars(*in_base_);
  const std::vector<Column>& columns = wrapper_.schema().columns;
  scalars_.resize(columns.size());
  std::span<const ValueView> stored;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].is_blob()) continue;
    if (is_own(sample, i)) {
      if (own_->has(sample, i)) scalars_[i] = own_->value(sample, i);
      continue;
    }
    const Cell cell = base_cell(i);
    if (stored.empty()) stored = base_->scalars(cell.sample);
    scalars_[i] = stored[cell.column];
  }
  return scalars_;
}

bool WrapperCursor::hides_base_value(uint64_t sample) {
  if (!wrapper_.replaces_values_ || !own_->touches(sample)) return false;
  for (size_t column = 0; column < wrapper_.columns_.size(); ++column) {
    if (wrapper_.base_column(column) && is_own(sample, column)) return true;
  }
  return wrapper_.has_lost_columns_;
}

// Damage to a value that was replaced does not count.
void WrapperCursor::verify(uint64_t sample) {
  seek(sample);
  if (!in_base_ || hides_base_value(sample)) return Cursor::verify(sample);
  base_->verify(*in_base_);
  for (size_t column = 0; column < wrapper_.columns_.size(); ++column) {
    if (is_own(sample, column) && own_->has(sample, column)) own_->value(sample, column);
  }
}

uint64_t WrapperCursor::stored_size(uint64_t sample, size_t column) {
  if (is_own(sample, column)) return own_->size(sample, column);
  const Cell cell = base_cell(column);
  return base_->stored_size(cell.sample, cell.column);
}

std::string_view WrapperCursor::read_bytes(uint64_t sample, size_t column, uint64_t offset,
                                           uint64_t length) {
  if (is_own(sample, column)) return own_->read(sample, column, offset, length);
  const Cell cell = base_cell(column);
  return base_->read_bytes(cell.sample, cell.column, offset, length);
}

uint64_t WrapperCursor::plain_size(uint64_t sample, size_t column) {
  if (is_own(sample, column)) return own_->size(sample, column);
  const Cell cell = base_cell(column);
  return base_->plain_size(cell.sample, cell.column);
}

std::string_view WrapperCursor::read_plain(uint64_t sample, size_t column, uint64_t offset,
                                           uint64_t length) {
  if (is_own(sample, column)) return own_->read(sample, column, offset, length);
  const Cell cell = base_cell(column);
  return base_->read_plain(cell.sample, cell.column, offset, length);
}

std::string_view WrapperCursor::peek(uint64_t sample, size_t column, uint64_t length) {
  if (is_own(sample, column)) return own_->peek(sample, column, length);
  const Cell cell = base_cell(column);
  return base_->peek(cell.sample, cell.column, length);
}

Spelling WrapperCursor::spelling(uint64_t sample, size_t column) {
  const bool is_replaced = is_own(sample, column);
  const auto in_base = wrapper_.base_column(column);
  Spelling found = in_base_ && in_base ? base_->spelling(*in_base_, *in_base) : Spelling();
  if (is_replaced) found.json = {};
  return found;
}

uint64_t WrapperCursor::sample_size(uint64_t sample) {
  constexpr uint64_t kFraming = 10;  // Of a record or a value, at most.
  seek(sample);
  uint64_t bytes = in_base_ ? base_->sample_size(*in_base_) : 3 * kFraming;
  const auto base_has = [&](std::optional<size_t> column) {
    return in_base_ && column && base_->has(*in_base_, *column);
  };
  const auto take_off = [&](size_t blob) {
    if (base_has(blob)) bytes -= std::min(bytes, base_->stored_size(*in_base_, blob));
  };
  for (const size_t blob : wrapper_.lost_blobs_) take_off(blob);
  if (!own_->touches(sample)) return bytes;
  const std::vector<Column>& columns = wrapper_.schema().columns;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (!is_own(sample, i)) continue;
    const Wrapper::ColumnOrigin& origin = wrapper_.columns_[i];
    if (origin.in_base && columns[i].is_blob()) take_off(*origin.in_base);
    if (!own_->has(sample, i)) continue;
    if (!base_has(origin.namesake)) bytes += columns[i].name.size() + kFraming;
    const bool is_number = columns[i].is_number() && !columns[i].is_array();
    bytes += is_number ? sizeof(double) : own_->size(sample, i);
  }
  return bytes;
}

}  // namespace shardfs
