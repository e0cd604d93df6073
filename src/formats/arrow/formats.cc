// Parquet and Arrow files as a dataset.

#include "formats/arrow/formats.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <tuple>
#include <type_traits>
#include <unordered_map>

#include "base/bytes.h"
#include "base/fail.h"
#include "base/parallel.h"
#include "base/text.h"
#include "dataset/dataset.h"
#include "dataset/wrappers/concat.h"
#include "formats/arrow/columns.h"
#include "formats/arrow/loader.h"
#include "formats/arrow/values.h"
#include "formats/common/file_set.h"

namespace shardfs {
namespace columnar {
namespace {

class TableSet final : public FileSet {
 public:
  TableSet(std::string path, std::string_view format, TablePart part)
      : FileSet(std::move(path), format, part.shards.at(0)->bytes().context()),
        part_(std::move(part)) {
    for (const ShardPtr& shard : part_.shards) {
      add_shard(shard->bytes(), shard->rows(),
                {{"row_groups", std::ssize(shard->first_rows()) - 1}}, shard->damage());
    }
    set_provenance({.features = part_.features()});
  }

  const Schema& schema() const override { return part_.schema; }
  std::unique_ptr<Cursor> cursor() const override;
  void read_values(std::span<const WantedSample> samples, std::span<const WantedColumn> columns,
                   const DamageSink& on_damage) const override;
  bool prefers_batches() const override { return true; }
  ValueBounds bounds(uint32_t sample, size_t column) const override;
  std::function<void()> will_read(std::span<const Cell> cells) const override;

 private:
  class TableCursor;

  struct ShardRow {
    const ColumnarShard& shard;
    uint64_t row;
  };

  ShardRow locate(uint64_t sample) const {
    require_position(*this, sample);
    const size_t shard = shard_of(sample);
    return {*part_.shards[shard], sample - first_sample(shard)};
  }

  // Asks the file for the pages of the first few samples. Returns how many samples those hold.
  size_t fetch_ahead(std::span<const WantedSample> samples, const FieldColumn& source) const;

  TablePart part_;
};

class TableSet::TableCursor final : public Cursor {
 public:
  // A bulk read says which samples are to come.
  explicit TableCursor(const TableSet& table, std::span<const WantedSample> coming = {})
      : Cursor(table, true),
        table_(table),
        held_(table.part_.model->table().leaves.size()),
        coming_(coming) {}

  ValueView value(uint64_t sample, size_t column) override {
    const FieldColumn& source = table_.part_.sources[column];
    if (source.is_range_index) {
      const auto [shard, row] = table_.locate(sample);
      return shard.range_index().at(row);
    }
    rows_.clear();
    for (const Field* leaf : source.leaves) rows_.push_back(row_of(sample, *leaf));
    return at_value(sample, column, [&] {
      if (!is_defined(source, rows_[0]))
        damaged("a value is null, though the file says that none is");
      return render(source, column);
    });
  }

  uint64_t stored_size(uint64_t sample, size_t column) override {
    const Field& leaf = *table_.part_.sources[column].leaves[0];
    if (described(column).type == Type::kBytes && !is_held(sample, leaf)) {
      const ShardRow place = table_.locate(sample);
      if (const auto length = place.shard.length_of(leaf, place.row)) return *length;
    }
    if (const auto lone = lone_value(sample, column, RowDemand::kJump)) return lone->size;
    return std::get<std::string_view>(value(sample, column)).size();
  }

  std::string_view read_bytes(uint64_t sample, size_t column, uint64_t offset,
                              uint64_t length) override {
    const auto kind = offset > 0 ? RowDemand::kMiddle : RowDemand::kJump;
    while (const auto lone = lone_value(sample, column, kind)) {
      const uint64_t start = std::min(offset, lone->size);
      part_.resize(std::min(length, lone->size - start));
      if (lone->read(start, part_)) return part_;
    }
    return part_of_bytes(value(sample, column), offset, length);
  }

  // Cursor::read_values() for one column.
  void read_column(std::span<const WantedSample> samples, const WantedColumn& wanted,
                   const DamageSink& on_damage) {
    const FieldColumn& source = table_.part_.sources[wanted.column];
    const auto read_held = flat_reader(source, described(wanted.column));
    if (read_held == nullptr) return read_values(samples, {&wanted, 1}, on_damage);
    while (!samples.empty()) {
      // This gets the page, and takes whatever is out of the ordinary.
      read_values(samples.first(1), {&wanted, 1}, on_damage);
      samples = samples.subspan(1);
      samples = samples.subspan(read_held(held_[source.field->first_leaf], samples, wanted.sink));
    }
  }

  // Nothing says how long most values are, so this decodes them.
  uint64_t sample_size(uint64_t sample) override {
    uint64_t bytes = 0;
    for (size_t column = 0; column < table_.part_.sources.size(); ++column) {
      const Column& about = described(column);
      bytes += about.name.size() + 16;
      if ((about.is_number() && !about.is_array()) || !has(sample, column)) continue;
      bytes += stored_size(sample, column);
    }
    return bytes;
  }

  Spelling spelling(uint64_t sample, size_t column) override {
    const FieldColumn& source = table_.part_.sources[column];
    if (source.parents.empty()) return {};
    const LeafRow row = row_of(sample, *source.leaves[0]);
    const int level = row.entries->definitions[row.at.entry];
    const auto is_there = [&](const Field* parent) { return level >= parent->defined_at; };
    return {.depth = static_cast<uint32_t>(std::ranges::count_if(source.parents, is_there))};
  }

 private:
  struct HeldBlock {
    uint64_t first_sample = 0;
    uint64_t end_sample = 0;
    RowBlockPtr block;
  };

  using FlatReader = size_t (*)(const HeldBlock&, std::span<const WantedSample>, const ValueSink&);

  // Gives the values of the first samples, as long as the block has them, and returns how many.
  template <typename Stored, bool kIsText = false>
  static size_t read_flat(const HeldBlock& held, std::span<const WantedSample> samples,
                          const ValueSink& sink) {
    size_t count = 0;
    for (const auto [sample, tag] : samples) {
      if (sample < held.first_sample || sample >= held.end_sample) break;
      const RowBlock& block = *held.block;
      const uint64_t row = sample - held.first_sample + block.first_row();
      const uint32_t nth = block.start_of(row).value;
      if (block.start_of(row + 1).value > nth) {
        if constexpr (std::is_arithmetic_v<Stored>) {
          using Widest = std::conditional_t<std::is_integral_v<Stored>, int64_t, double>;
          sink(tag, Widest{load_little<Stored>(&block.entries().numbers[nth * sizeof(Stored)])});
        } else {
          const std::string_view text = block.entries().texts[nth];
          if (kIsText && !is_utf8(text)) break;
          sink(tag, text);
        }
      }
      ++count;
    }
    return count;
  }

  // Null unless the column's values are its leaf's, as they are.
  static FlatReader flat_reader(const FieldColumn& source, const Column& about) {
    if (source.is_range_index || !source.class_names.empty() || about.is_array()) return nullptr;
    const StoredKind kind = source.field->kind;
    if (kind == StoredKind::kString && !about.is_number()) return read_flat<std::string_view, true>;
    if (kind == StoredKind::kBytes && !about.is_number()) return read_flat<std::string_view>;
    if (kind == StoredKind::kFloat32 && about.is_float()) return read_flat<float>;
    if (kind == StoredKind::kFloat64 && about.is_float()) return read_flat<double>;
    if (kind == StoredKind::kInt64 && about.type == Type::kInt64) return read_flat<int64_t>;
    const bool is_narrow = kind == StoredKind::kInt32 || kind == StoredKind::kBoolean;
    return is_narrow && about.is_integer() ? read_flat<int32_t> : nullptr;
  }

  // Empty if the value has to be read with its page, which is then held.
  std::optional<LoneValue> lone_value(uint64_t sample, size_t column, RowDemand::Kind kind) {
    const FieldColumn& source = table_.part_.sources[column];
    const Column& about = described(column);
    if (source.is_range_index) return std::nullopt;
    const Field& leaf = *source.leaves[0];
    const bool is_plain =
        about.is_array() ? leaf.repeated_at == 1 && source.field->permutation.empty() &&
                               is_held_as_number(leaf.kind)
                         : about.type == Type::kBytes && source.field->kind == StoredKind::kBytes;
    if (!is_plain || is_held(sample, leaf)) return std::nullopt;
    const auto [shard, row] = table_.locate(sample);
    RowBlockPtr block;
    auto lone = shard.lone_value(leaf, row, demand_for(sample, row, leaf, kind), block);
    if (!lone) {
      hold(leaf, sample - row, block);
    } else if (about.is_array()) {
      at_value(sample, column, [&] { return array_shape(about, lone->size); });
    }
    return lone;
  }

  RowDemand demand_for(uint64_t sample, uint64_t row, const Field& leaf, RowDemand::Kind kind) {
    HeldBlock& held = held_[leaf.first_leaf];
    const bool goes_on = held.block && sample == held.end_sample;
    held = {};  // Its memory may go before the next is decoded.
    if (!coming_.empty()) return {RowDemand::kSamples, coming_, sample - row};
    return {goes_on ? RowDemand::kOnward : kind};
  }

  void hold(const Field& leaf, uint64_t first_of_shard, const RowBlockPtr& block) {
    held_[leaf.first_leaf] = {first_of_shard + block->first_row(),
                              first_of_shard + block->end_row(), block};
  }

  template <typename Body>
  std::invoke_result_t<Body> at_value(uint64_t sample, size_t column, const Body& body) {
    try {
      return body();
    } catch (const Error& error) {
      const ShardRow place = table_.locate(sample);
      damaged("{}: row {}, column {}: {}", place.shard.bytes().path(), place.row,
              described(column).name, error.what());
    }
  }

  const Column& described(size_t column) const { return table_.part_.schema.columns[column]; }

  static bool is_defined(const FieldColumn& source, const LeafRow& row) {
    return source.field->kind != StoredKind::kNull &&
           row.entries->definitions[row.at.entry] >= source.field->defined_at;
  }

  bool is_present(uint64_t sample, size_t column) override {
    const FieldColumn& source = table_.part_.sources[column];
    if (source.is_range_index) return true;
    const Field& leaf = *source.leaves[0];
    if (!is_held(sample, leaf)) {
      const auto [shard, row] = table_.locate(sample);
      if (source.field->kind == StoredKind::kNull) return false;
      if (shard.table().facts(shard.group_of(row), leaf.first_leaf).is_full) return true;
    }
    return is_defined(source, row_of(sample, leaf));
  }

  bool is_held(uint64_t sample, const Field& leaf) const {
    const HeldBlock& held = held_[leaf.first_leaf];
    return sample >= held.first_sample && sample < held.end_sample;
  }

  LeafRow row_of(uint64_t sample, const Field& leaf) {
    const HeldBlock& held = held_[leaf.first_leaf];
    if (!is_held(sample, leaf)) {
      const auto [shard, row] = table_.locate(sample);
      hold(leaf, sample - row,
           shard.block(leaf, row, demand_for(sample, row, leaf, RowDemand::kJump)));
    }
    const uint64_t row = sample - held.first_sample + held.block->first_row();
    return {&held.block->entries(), held.block->start_of(row), held.block->start_of(row + 1)};
  }

  ValueView render(const FieldColumn& source, size_t column) {
    const Column& about = described(column);
    const LeafRow& row = rows_[0];
    const StoredKind kind = source.field->kind;
    if (about.is_array()) return array_elements(about, *source.field, row, array_);
    if (about.is_number() || !source.class_names.empty()) {
      const ValueView number = number_at(kind, *row.entries, row.at.value);
      if (about.is_float()) return number;
      const int64_t integer = std::get<int64_t>(number);
      if (!about.is_number()) {
        const bool is_named = integer >= 0 && integer < std::ssize(source.class_names);
        return is_named ? std::string_view(source.class_names[integer]) : "";
      }
      if (kind == StoredKind::kUnsigned64 && integer < 0)
        damaged("a number is past the stated maximum");
      return about.type == Type::kInt32 ? convert_number(number, about.type) : number;
    }
    if (kind == StoredKind::kBytes || kind == StoredKind::kString) {
      const std::string_view text = row.entries->texts[row.at.value];
      if (kind == StoredKind::kString && !is_utf8(text)) damaged("{} is not UTF-8", quote(text));
      return text;
    }
    std::string& text = texts_[column];
    text.clear();
    append_field(text, *source.field, rows_);
    return std::string_view(text);
  }

  const TableSet& table_;
  std::vector<HeldBlock> held_;  // By leaf.
  std::span<const WantedSample> coming_;
  std::vector<LeafRow> rows_;
  std::string array_;
  std::string part_;
  std::unordered_map<size_t, std::string> texts_;  // By column.
};

std::unique_ptr<Cursor> TableSet::cursor() const { return std::make_unique<TableCursor>(*this); }

// A row is taken to lie as far into its chunk as it is into its group.
size_t TableSet::fetch_ahead(std::span<const WantedSample> samples,
                             const FieldColumn& source) const {
  constexpr uint64_t kBytesAhead = 16 << 20;
  constexpr uint64_t kLeastCost = 128 << 10;  // Of a request, however small.
  constexpr uint64_t kUsualPage = 1 << 20;
  auto next = samples.begin();
  const auto first_from = [&](uint64_t sample) {
    return std::ranges::lower_bound(next, samples.end(), sample, {}, &WantedSample::sample);
  };
  for (uint64_t advised = 0; advised < kBytesAhead && next != samples.end();) {
    const auto [shard, row] = locate(next->sample);
    const size_t group = shard.group_of(row);
    const uint64_t skipped = row - shard.first_rows()[group];
    const uint64_t rows = shard.table().group_rows[group];
    uint64_t row_bytes = 1;
    for (const Field* leaf : source.leaves)
      row_bytes += shard.table().facts(group, leaf->first_leaf).stored.length / rows;
    const auto end =
        first_from(next->sample + std::min(rows - skipped, kBytesAhead / row_bytes + 1));
    const uint64_t spanned = end[-1].sample - next->sample + 1;
    // Reading on from a server, or through the headers of pages, is worth a few pages more.
    const uint64_t margin = shard.bytes().is_remote() && end - next > 1 ? 4 * kUsualPage : 0;
    for (const Field* leaf : source.leaves) {
      const FileExtent stored = shard.table().facts(group, leaf->first_leaf).stored;
      if (stored.length == 0 && shard.bytes().is_remote()) {
        // An Arrow batch must be opened for this. That decodes a compressed one, so stop there.
        const FileExtent lying = shard.extent_of(*leaf, row, row + spanned - 1);
        if (lying.length <= std::min<uint64_t>((end - next) * kUsualPage, kBytesAhead))
          shard.bytes().advise(lying.offset, lying.length, ByteSource::Advice::kWillRead);
        advised += lying.length > 0 ? lying.length : kBytesAhead;
        continue;
      }
      const auto at = [&](uint64_t nth) {
        return static_cast<uint64_t>(static_cast<double>(stored.length) * nth / rows);
      };
      const uint64_t start = stored.length <= kUsualPage ? 0 : at(skipped);
      const uint64_t stop = std::min(at(skipped + spanned) + margin + kLeastCost, stored.length);
      if (stop > start && stop - start <= (end - next) * kUsualPage + margin)
        shard.bytes().advise(stored.offset + start, stop - start, ByteSource::Advice::kWillRead);
    }
    advised += std::max(spanned * row_bytes, kLeastCost);
    next = end;
  }
  return next - samples.begin();
}

// A cursor holds one page of each column, so going forward it decodes each page once. It reads a
// column at a time, since the pages of all columns may not fit in memory together.
void TableSet::read_values(std::span<const WantedSample> samples,
                           std::span<const WantedColumn> columns,
                           const DamageSink& on_damage) const {
  // Otherwise each column would wait for a round trip of its own.
  for (size_t nth = 1; nth < columns.size() && nth < 64 && is_remote(); ++nth)
    fetch_ahead(samples, part_.sources[columns[nth].column]);
  for (const WantedColumn& wanted : columns) {
    TableCursor reader(*this, samples);
    for (auto rest = samples; !rest.empty();) {
      const size_t count = fetch_ahead(rest, part_.sources[wanted.column]);
      reader.read_column(rest.first(count), wanted, on_damage);
      rest = rest.subspan(count);
    }
  }
}

ValueBounds text_bounds(const ColumnarShard& shard, const Field& leaf, size_t group, uint64_t end) {
  constexpr int64_t kRowsWorthSkipping = 4096;
  const Table& table = shard.table();
  ValueBounds known{end};
  if (const auto stated = table.range(group, leaf.first_leaf);
      stated && stated->first <= stated->second)
    known.range.emplace(std::string(stated->first), std::string(stated->second));
  // From a server, waiting for each dictionary in turn would cost more than the rows.
  if (table.facts(group, leaf.first_leaf).has_few_values && !shard.bytes().is_remote() &&
      table.group_rows[group] >= kRowsWorthSkipping)
    known.read_texts = [&shard, &leaf, group] { return shard.dictionary(leaf, group); };
  return known;
}

ValueBounds TableSet::bounds(uint32_t sample, size_t column) const {
  const FieldColumn& source = part_.sources[column];
  const Column& about = part_.schema.columns[column];
  if (source.is_range_index || !source.class_names.empty() || about.is_blob() ||
      !source.field->children.empty()) {
    return {size()};
  }
  const auto [shard, row] = locate(sample);
  const size_t group = shard.group_of(row);
  const uint64_t end = sample + shard.first_rows()[group + 1] - row;
  const StoredKind kind = source.field->kind;
  if (kind == StoredKind::kString && !about.is_number())
    return text_bounds(shard, *source.field, group, end);
  const auto stated = shard.table().range(group, source.field->first_leaf);
  if (!stated || !about.is_number() || !is_held_as_number(kind)) return {end};
  const auto [least, most] = *stated;
  if (least.size() != number_width(kind) || most.size() != least.size()) return {end};
  Entries both;
  both.numbers.append(least).append(most);
  const ValueView low = number_at(kind, both, 0);
  const ValueView high = number_at(kind, both, 1);
  // Some writers state NaN, which bounds nothing.
  if (!(as_double(low) <= as_double(high))) return {end};
  return {end, std::pair(copy_of(low), copy_of(high))};
}

std::function<void()> TableSet::will_read(std::span<const Cell> cells) const {
  constexpr uint64_t kNearGap = 4096;
  std::vector<std::pair<const ByteSource*, FileExtent>> wanted;
  std::set<std::tuple<const ColumnarShard*, uint32_t, uint64_t>> pages;
  std::unordered_map<uint32_t, std::pair<uint64_t, uint64_t>> last_samples;  // Of each leaf's run.
  for (const Cell cell : cells) {
    if (part_.sources[cell.column].is_range_index) continue;
    const Field& leaf = *part_.sources[cell.column].leaves[0];
    auto& [first, end] = last_samples[leaf.first_leaf];
    if (cell.sample >= first && cell.sample < end) continue;
    const auto [shard, row] = locate(cell.sample);
    RowRun run;
    try {
      run = shard.run_of(leaf, row);
    } catch (const Error&) {
      break;  // Whoever reads the cell gets the error.
    }
    first = cell.sample;
    end = cell.sample - row + run.end_row;
    if (run.stored.length == 0 || !pages.emplace(&shard, leaf.first_leaf, run.stored.offset).second)
      continue;
    FileExtent* last =
        !wanted.empty() && wanted.back().first == &shard.bytes() ? &wanted.back().second : nullptr;
    if (last != nullptr && run.stored.offset >= last->offset &&
        run.stored.offset <= last->offset + last->length + kNearGap) {
      last->length = std::max(last->length, run.stored.offset + run.stored.length - last->offset);
    } else {
      wanted.emplace_back(&shard.bytes(), run.stored);
    }
  }
  const auto advise = [extents = std::move(wanted)](ByteSource::Advice advice) {
    for (const auto& [bytes, extent] : extents) bytes->advise(extent.offset, extent.length, advice);
  };
  advise(ByteSource::Advice::kWillRead);
  return [advise] { advise(ByteSource::Advice::kHasRead); };
}

// A few letters at the start could also be the name of a tar's first member.
bool has_magic(std::string_view start, std::string_view magic) {
  constexpr size_t kTarMagicAt = 257;
  return start.starts_with(magic) && start.find("ustar", kTarMagicAt) != kTarMagicAt;
}

bool is_parquet(std::string_view start, const ByteSource& /*file*/) {
  return has_magic(start, "PAR1") || has_magic(start, "PARE");
}

bool is_arrow(std::string_view start, const ByteSource& file) {
  if (has_magic(start, "ARROW1") || has_magic(start, "FEA1")) return true;
  // A stream starts with a mark, the padded length of its first message, and the offset of that
  // message's root. Before Arrow 0.15 there was no mark, so there the root must be near.
  constexpr int32_t kFarthestRoot = 64;
  if (start.size() < 12) return false;
  const bool has_mark = start.starts_with("\xff\xff\xff\xff");
  const auto length = load_little<int32_t>(&start[has_mark ? 4 : 0]);
  const auto root = load_little<int32_t>(&start[has_mark ? 8 : 4]);
  if (root <= 0 || root >= length) return false;
  if (has_mark) return length % 8 == 0;
  return length % 8 == 4 && root % 4 == 0 && root <= kFarthestRoot &&
         static_cast<uint64_t>(length) < file.status().size && has_magic(start, "");
}

template <const Format& format>
DatasetPtr open_tables(const OpenRequest& request) {
  const Module& arrow = arrow_module(request.path);
  const auto open = &format == &kParquet ? arrow.open_parquet : arrow.open_ipc;
  std::vector<ShardPtr> shards(request.shards.size());
  std::mutex mutex;
  uint64_t opened = 0;
  parallel_for(shards.size(), request.threads, [&](size_t nth) {
    shards[nth] = std::make_shared<ColumnarShard>(request.shards[nth], open, request.if_cut_short);
    const std::lock_guard lock(mutex);
    if (request.progress) request.progress("opening shards", ++opened, shards.size());
  });
  if (std::ranges::all_of(shards, &ColumnarShard::is_lost)) damaged("{}", shards[0]->damage());

  std::vector<std::string> warnings;
  std::vector<TablePart> parts =
      in_context(request.path, [&] { return plan_parts(shards, request, warnings); });
  std::vector<DatasetPtr> sets;
  sets.reserve(parts.size());
  for (TablePart& part : parts) {
    // A warning about types then names the first shard that has them.
    std::string path = parts.size() > 1 ? part.shards[0]->bytes().path() : request.path;
    sets.push_back(std::make_shared<TableSet>(std::move(path), format.title, std::move(part)));
  }
  return unite(request.path, std::move(sets), std::move(warnings));
}

}  // namespace
}  // namespace columnar

const Format kParquet = {
    "parquet",  "Parquet",     columnar::is_parquet, columnar::open_tables<kParquet>,
    ".parquet", parquet_writer};
const Format kArrow = {"arrow", "Arrow", columnar::is_arrow, columnar::open_tables<kArrow>};

}  // namespace shardfs
