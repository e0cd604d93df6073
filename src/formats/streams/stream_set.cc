// The Dataset of every StreamFormat.

#include <algorithm>
#include <unordered_map>

#include "base/fail.h"
#include "base/text.h"
#include "dataset/class_columns.h"
#include "dataset/schema.h"
#include "dataset/wrappers/concat.h"
#include "formats/common/foreign_schema.h"
#include "formats/streams/scanned_set.h"
#include "formats/streams/stream_format.h"

namespace shardfs {
namespace {

class StreamCursor;

// Shards that record the same schema, or none.
class StreamSet final : public ScannedSet {
 public:
  StreamSet(const StreamFormat& format, std::string set_path, ScannedShards scanned);

  std::vector<std::string> warnings() const override;
  const Schema& schema() const override { return columns_.schema; }
  std::unique_ptr<Cursor> cursor() const override;
  std::function<void()> will_read(std::span<const Cell> cells) const override;

 private:
  friend class StreamCursor;

  const StreamFormat& format_;
  StreamColumns columns_;
  // Fields have numbers in the set. These give them by a shard's own numbers, and by column.
  std::vector<std::vector<uint32_t>> shard_fields_;
  std::vector<uint32_t> column_fields_;
  size_t field_count_ = 0;
};

class StreamCursor final : public Cursor {
 public:
  explicit StreamCursor(const StreamSet& streams)
      : Cursor(streams, true), streams_(streams), finder_(streams) {}

  ValueView value(uint64_t sample, size_t column) override {
    if (set().schema().columns[column].is_blob()) return read_bytes(sample, column, 0, UINT64_MAX);
    return with_value(sample, column, [&](const StoredValue& stored) {
      if (scalars_.empty()) scalars_.resize(column_count());
      Scalar& known = scalars_[column];
      if (known.visit != visit_) known.value = reader_->scalar(stored, known.scratch);
      known.visit = visit_;
      return known.value;
    });
  }

  uint64_t stored_size(uint64_t sample, size_t column) override {
    return with_value(sample, column,
                      [&](const StoredValue& stored) { return reader_->blob_size(stored); });
  }

  std::string_view read_bytes(uint64_t sample, size_t column, uint64_t offset,
                              uint64_t length) override {
    return with_value(sample, column, [&](const StoredValue& stored) {
      const uint64_t size = reader_->blob_size(stored);
      if (offset >= size || length == 0) return std::string_view("");
      return reader_->blob(stored, {offset, std::min(length, size - offset)});
    });
  }

  std::string_view peek(uint64_t sample, size_t column, uint64_t length) override {
    return with_value(sample, column, [&](const StoredValue& stored) {
      const uint64_t size = std::min(length, reader_->blob_size(stored));
      return size > 0 ? reader_->peek(stored, size) : "";
    });
  }

  uint64_t sample_size(uint64_t sample) override {
    go_to(sample);
    if (!offsets_.damage.empty()) return offsets_.extent.size;
    return in_sample(sample, [&] {
      uint64_t size = 0;
      for (size_t column = 0; column < column_count(); ++column) {
        if (const SampleEntry* entry = entry_of(sample, column))
          size += sizeof(uint64_t) +
                  reader_->size_bound({finder_.stream(), offsets_.extent, *entry, column});
      }
      return size;
    });
  }

  void verify(uint64_t sample) override {
    in_sample(sample, [&] { reader_->verify(finder_.stream(), offsets_.extent); });
    Cursor::verify(sample);
  }

  // What reading the cell takes of which stream.
  std::pair<const ShardStream*, StreamRange> place_of(Cell cell) {
    const SampleEntry* entry = entry_of(cell.sample, cell.column);
    if (entry == nullptr || entry->place.size == 0) return {&finder_.stream(), {}};
    return {&finder_.stream(),
            streams_.format_.reads_whole_samples ? offsets_.extent : entry->place};
  }

 private:
  // Each holds for the sample only if its `visit` is the current one, so none need be cleared.
  struct EntrySlot {
    uint64_t visit = 0;
    SampleEntry entry;
  };
  struct Scalar {
    uint64_t visit = 0;
    ValueView value;
    std::string scratch;
  };

  size_t column_count() const { return set().schema().columns.size(); }

  // A damaged sample has every value, and each throws.
  bool is_present(uint64_t sample, size_t column) override {
    return entry_of(sample, column) != nullptr || !offsets_.damage.empty();
  }

  const SampleEntry* entry_of(uint64_t sample, size_t column) {
    go_to(sample);
    const EntrySlot& slot = slots_[streams_.column_fields_[column]];
    const bool is_absent = slot.visit != visit_ || slot.entry.tag == SampleEntry::kAbsent ||
                           slot.entry.tag == streams_.columns_.absent_tags[column];
    return is_absent ? nullptr : &slot.entry;
  }

  void go_to(uint64_t sample) {
    if (sample == sample_) return;
    sample_ = UINT64_MAX;
    offsets_ = finder_.go_to(sample);
    slots_.resize(streams_.field_count_);
    ++visit_;
    for (std::string_view rest = offsets_.entries; !rest.empty();) {
      const SampleEntry entry = take_entry(rest);
      slots_[streams_.shard_fields_[finder_.shard()].at(entry.field)] = {visit_, entry};
    }
    sample_ = sample;
  }

  template <typename Body>
  std::invoke_result_t<Body> in_sample(uint64_t sample, const Body& body) {
    go_to(sample);
    if (!reader_) reader_ = streams_.columns_.make_reader(set().schema());
    try {
      if (!offsets_.damage.empty()) damaged("{}", offsets_.damage);
      return body();
    } catch (const DataError& error) {
      finder_.blame(sample, error);
    }
  }

  template <typename Body>
  std::invoke_result_t<Body, StoredValue> with_value(uint64_t sample, size_t column,
                                                     const Body& body) {
    return in_sample(sample, [&] {
      const SampleEntry* entry = entry_of(sample, column);
      if (entry == nullptr) refuse("it has no {}", set().schema().columns[column].name);
      return body({finder_.stream(), offsets_.extent, *entry, column});
    });
  }

  const StreamSet& streams_;
  std::unique_ptr<ValueReader> reader_;
  SampleFinder finder_;
  uint64_t sample_ = UINT64_MAX;
  uint64_t visit_ = 0;
  SampleOffsets offsets_;
  std::vector<EntrySlot> slots_;  // By field.
  std::vector<Scalar> scalars_;   // By column.
};

StreamSet::StreamSet(const StreamFormat& format, std::string set_path, ScannedShards scanned)
    : ScannedSet(std::move(set_path), format.title, std::move(scanned)), format_(format) {
  SetSummary whole;
  std::unordered_map<std::string, uint32_t> numbers;
  const auto number_of = [&](const std::string& name) {
    return numbers.try_emplace(name, numbers.size()).first->second;
  };
  for (const auto& shard : shards()) {
    const ShardSummary& summary = shard->summary();
    if (!whole.recorded && !summary.recorded_schema.empty())
      whole.recorded = parse_schema(summary.recorded_schema);
    whole.classes.insert(summary.classes.begin(), summary.classes.end());
    std::vector<uint32_t>& own = shard_fields_.emplace_back();
    for (const StreamField& field : summary.fields) {
      own.push_back(number_of(field.name));
      if (own.back() == whole.fields.size()) whole.fields.push_back({field.name});
      StreamField& merged = whole.fields[own.back()];
      merged = {field.name, merged.traits | field.traits, std::min(merged.least, field.least),
                std::max(merged.most, field.most)};
    }
  }
  columns_ = in_context(path(), [&] { return format.columns(whole); });
  columns_.features.is_recorded = whole.recorded.has_value();
  set_provenance({.features = columns_.features});
  for (const std::string& field : columns_.fields) column_fields_.push_back(number_of(field));
  field_count_ = numbers.size();
  columns_.absent_tags.resize(column_fields_.size(), SampleEntry::kAbsent);
  decltype(ShardFacts::details) details;
  if (columns_.has_folders_beside_labels) details.emplace_back(kFolderNamesDetail, "folder");
  add_shards(details);
}

std::vector<std::string> StreamSet::warnings() const {
  std::vector<std::string> lines = ScannedSet::warnings();
  for (const std::string& line : columns_.warnings) lines.push_back(path() + ": " + line);
  return lines;
}

std::unique_ptr<Cursor> StreamSet::cursor() const { return std::make_unique<StreamCursor>(*this); }

std::function<void()> StreamSet::will_read(std::span<const Cell> cells) const {
  StreamCursor finder(*this);
  return advise(cells, [&](Cell cell) { return finder.place_of(cell); });
}

}  // namespace

bool recognises_stream(const StreamFormat& format, std::string_view start, const ByteSource& file) {
  if (format.starts_shard(start.substr(0, kStreamProbe))) return true;
  const auto inner = decompressed_start(start, file, kStreamProbe);
  return inner && format.starts_shard(*inner);
}

DatasetPtr open_streams(const StreamFormat& format, const OpenRequest& request) {
  std::vector<ScannedShards> runs(1);
  std::optional<std::string_view> record;
  const auto compression = [&format](std::string_view start) {
    return format.starts_shard(start) ? Compression::kNone : compression_of(start);
  };
  const auto scanner = [&](size_t /*shard*/) {
    return ShardScanner{std::string(format.title), compression, format.scan};
  };
  for (auto& shard : scan_shards(request, scanner)) {
    const ShardSummary& summary = shard->summary();
    // An empty shard suits any schema.
    if (!summary.fields.empty() || !summary.recorded_schema.empty()) {
      if (record && *record != summary.recorded_schema) runs.emplace_back();
      record = summary.recorded_schema;
    }
    runs.back().push_back(std::move(shard));
  }
  if (!record) refuse("{}: it holds no sample with a value, so it has no columns", request.path);
  std::vector<DatasetPtr> parts;
  parts.reserve(runs.size());
  for (ScannedShards& run : runs)
    parts.push_back(std::make_shared<StreamSet>(format, request.path, std::move(run)));
  return parts.size() == 1 ? parts[0] : unite(request.path, std::move(parts));
}

}  // namespace shardfs
