// A shard starts with its number of samples, an offset for each, and the offset of its end. A
// sample starts with the sizes of those of its values that have no fixed one. All these take four
// bytes.

#include <algorithm>
#include <atomic>
#include <set>
#include <utility>

#include "base/bytes.h"
#include "base/cache.h"
#include "base/fail.h"
#include "base/parallel.h"
#include "base/text.h"
#include "dataset/bulk/large_value.h"
#include "dataset/column_names.h"
#include "dataset/wrappers/concat.h"
#include "formats/common/file_set.h"
#include "formats/common/foreign_schema.h"
#include "formats/mds/encoding.h"
#include "formats/mds/mds.h"
#include "formats/streams/shard_stream.h"

namespace shardfs {
namespace {

constexpr uint64_t kMdsWord = sizeof(uint32_t);

Cache::Item cached_text(std::string text) {
  const uint64_t weight = text.size() + 256;
  return {std::make_shared<std::string>(std::move(text)), weight};
}

// Thread-safe. Damage is reported without the file's path.
class MdsShard {
 public:
  MdsShard(MdsSource source, const std::shared_ptr<BlockPool>& pool)
      : source_(std::move(source)),
        stream_(source_.file,
                source_.is_compressed ? compression_of(source_.entry) : Compression::kNone, pool) {}

  const MdsSource& source() const { return source_; }
  const ShardStream& stream() const { return stream_; }
  const std::string& path() const { return source_.file->path(); }
  uint64_t rows() const { return source_.entry.samples; }

  // The offsets are read in pieces. Going back for one costs more in a compressed shard.
  uint64_t rows_per_piece() const { return source_.is_compressed ? 256 << 10 : 4 << 10; }

  // Where the rows from `first` on start, and where the last of them ends.
  std::string read_offsets(uint64_t first) const {
    StreamWindow window;
    if (!is_confirmed_) {
      const auto word = [&](uint64_t nth) {
        return load_little<uint32_t>(window.read(stream_, {nth * kMdsWord, kMdsWord}).data());
      };
      if (word(0) != rows() || word(rows() + 1) != source_.entry.plain.bytes)
        damaged("it is not the shard of {} that its index.json describes",
                count_of(rows(), "sample"));
      is_confirmed_ = true;
    }
    const uint64_t count = std::min(rows_per_piece(), rows() - first) + 1;
    return std::string(window.read(stream_, {(first + 1) * kMdsWord, count * kMdsWord}));
  }

  StreamRange record(std::string_view offsets, uint64_t row) const {
    ByteReader in(offsets.substr(row % rows_per_piece() * kMdsWord));
    const uint64_t begin = in.little<uint32_t>();
    const uint64_t end = in.little<uint32_t>();
    if (begin < (rows() + 2) * kMdsWord || begin > end || end > source_.entry.plain.bytes)
      damaged("the sample's offsets lead out of the shard");
    return {begin, end - begin};
  }

  // How many of the rows of a shard that is cut short are whole.
  uint64_t whole_rows() const {
    uint64_t low = 0;
    for (uint64_t high = rows(); low < high;) {
      const uint64_t middle = (low + high) / 2;
      if (is_whole(middle)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  // What reading the samples would not notice. Empty if there is nothing.
  std::string hidden_damage() const {
    if (source_.is_missing || source_.file->status().size != source_.described().bytes) return "";
    if (std::string fault = hash_fault(source_.described(), *source_.file); !fault.empty())
      return fault;
    const std::string corruption = stream_.corruption();
    return corruption.empty() ? "" : fmt::format("{}: {}", path(), corruption);
  }

 private:
  bool is_whole(uint64_t row) const try {
    return stream_.reaches(record(read_offsets(row - row % rows_per_piece()), row).end());
  } catch (const DataError&) {
    return false;
  }

  MdsSource source_;
  ShardStream stream_;
  mutable std::atomic<bool> is_confirmed_ = false;
};

// Shards that have the same columns.
class MdsSet final : public FileSet {
 public:
  // `names` are those of the columns in the schema.
  MdsSet(std::span<MdsSource> sources, const std::vector<std::string>& names,
         const OpenRequest& request, const std::shared_ptr<BlockPool>& pool,
         std::shared_ptr<Cache> offsets);

  const Schema& schema() const override { return schema_; }
  std::unique_ptr<Cursor> cursor() const override;
  std::function<void()> will_read(std::span<const Cell> cells) const override;
  bool prefers_batches() const override {
    return std::ranges::any_of(shards_,
                               [](const auto& shard) { return shard->source().is_compressed; });
  }

  // Reads every whole shard, and throws if one fails its hash or its checksum.
  void require_sound_shards() const;

 private:
  friend class MdsCursor;

  void add(const MdsShard& shard, IfCutShort if_cut_short);
  void learn_arrays();
  void require_sound(size_t id) const;

  std::vector<MdsColumn> stored_;
  std::vector<MdsEncoding> encodings_;
  Schema schema_;
  std::vector<std::unique_ptr<MdsShard>> shards_;
  std::shared_ptr<Cache> offsets_;
};

class MdsCursor final : public Cursor {
 public:
  explicit MdsCursor(const MdsSet& set)
      : Cursor(set, false),
        set_(set),
        starts_(set.stored_.size() + 1),
        buffers_(set.stored_.size()) {}

  ValueView value(uint64_t sample, size_t column) override {
    return at_sample(sample, column, [&] {
      if (!set_.schema_.columns[column].is_blob()) return scalar(column);
      if (decoded_column_ != column) {
        decoded_column_.reset();
        decoded_ = set_.encodings_[column].decode(blobs_.read(shard_->stream(), range_of(column)),
                                                  blob_buffer_);
        decoded_column_ = column;
      }
      return decoded_;
    });
  }

  uint64_t stored_size(uint64_t sample, size_t column) override {
    const Column& described = set_.schema_.columns[column];
    if (described.is_array() && has_fixed_shape(described))
      return fixed_elements(described) * element_size(described.type);
    if (is_large(sample, column)) return large(sample, column).size();
    if (!set_.encodings_[column].is_verbatim())
      return std::get<std::string_view>(value(sample, column)).size();
    return bytes_in_shard(sample, column);
  }

  std::string_view read_bytes(uint64_t sample, size_t column, uint64_t offset,
                              uint64_t length) override {
    const MdsEncoding& encoding = set_.encodings_[column];
    if (!encoding.is_verbatim() && !encoding.is_plain_array(bytes_in_shard(sample, column))) {
      return is_large(sample, column) ? large(sample, column).part(offset, length, part_)
                                      : part_of_bytes(value(sample, column), offset, length);
    }
    return read_stored(sample, column, offset, length);
  }

  uint64_t sample_size(uint64_t sample) override {
    return at_sample(sample, std::nullopt, [&] {
      uint64_t size = record_.size;
      for (size_t i = 0; i < set_.encodings_.size(); ++i) {
        if (const uint64_t growth = set_.encodings_[i].growth(); growth > 1)
          size += (growth - 1) * range_of(i).size;
      }
      return size;
    });
  }

  void verify(uint64_t sample) override {
    require_position(set_, sample);
    const size_t id = set_.shard_of(sample);
    if (id != verified_shard_) set_.require_sound(id);
    verified_shard_ = id;
    Cursor::verify(sample);
  }

  std::string_view read_stored(uint64_t sample, size_t column, uint64_t offset, uint64_t length) {
    return at_sample(sample, column, [&] {
      const StreamRange whole = range_of(column);
      offset = std::min(offset, whole.size);
      decoded_column_.reset();
      return blobs_.read(shard_->stream(),
                         {whole.offset + offset, std::min(length, whole.size - offset)});
    });
  }

  StreamRange record_of(uint64_t sample) {
    return at_sample(sample, std::nullopt, [&] { return record_; });
  }

 private:
  template <typename Body>
  std::invoke_result_t<Body> at_sample(uint64_t sample, std::optional<size_t> column,
                                       const Body& body) {
    if (sample != sample_) require_position(set_, sample);
    try {
      if (sample != sample_) seek(sample);
      return body();
    } catch (const DataError& error) {
      const std::string& path = set_.shards_[set_.shard_of(sample)]->path();
      // A fault of the shard or of the whole sample is no column's.
      if (!column || !has_starts_) damaged("{}: {}", path, error.what());
      damaged("{}: column {}: {}", path, set_.schema_.columns[*column].name, error.what());
    }
  }

  uint64_t bytes_in_shard(uint64_t sample, size_t column) {
    return at_sample(sample, column, [&] { return range_of(column).size; });
  }

  // Whether it has to be decoded, and is read in many pieces.
  bool is_large(uint64_t sample, size_t column) {
    constexpr uint64_t kLarge = 4 << 20;
    return !set_.encodings_[column].is_verbatim() && bytes_in_shard(sample, column) > kLarge;
  }

  const LargeValue& large(uint64_t sample, size_t column) {
    return large_.emplace(
        set_.context(), fmt::format("mds {} {} {}", set_.serial(), sample, column),
        [&] { return std::string(std::get<std::string_view>(value(sample, column))); },
        [&] { return may_be_secret(set_); });
  }

  void seek(uint64_t sample) {
    sample_.reset();
    decoded_column_.reset();
    has_starts_ = false;
    const size_t id = set_.shard_of(sample);
    const MdsShard& shard = *set_.shards_[id];
    const uint64_t row = sample - set_.first_sample(id);
    const uint64_t first = row - row % shard.rows_per_piece();
    if (&shard != shard_ || first != piece_start_) {
      piece_ =
          set_.offsets_->get<std::string>(fmt::format("{} {}", shard.stream().key(), first),
                                          [&] { return cached_text(shard.read_offsets(first)); });
      shard_ = &shard;
      piece_start_ = first;
    }
    record_ = shard.record(*piece_, row);
    sample_ = sample;
  }

  StreamRange range_of(size_t column) {
    if (!has_starts_) {
      const uint64_t head = kMdsWord * std::ranges::count(set_.stored_, 0U, &MdsColumn::size);
      // Its values are wanted in any order, and going back would end the window's reading ahead.
      constexpr uint64_t kSmallRecord = 8 << 10;
      const uint64_t wanted = record_.size <= kSmallRecord ? record_.size : head;
      ByteReader sizes(
          scalars_.read(shard_->stream(), {record_.offset, std::min(wanted, record_.size)}));
      starts_[0] = record_.offset + head;
      for (size_t i = 0; i < set_.stored_.size(); ++i) {
        const uint32_t fixed = set_.stored_[i].size;
        starts_[i + 1] = starts_[i] + (fixed != 0 ? fixed : sizes.little<uint32_t>());
      }
      if (starts_.back() != record_.end())
        damaged("the sizes of the sample's values do not add up");
      has_starts_ = true;
    }
    return {starts_[column], starts_[column + 1] - starts_[column]};
  }

  // A text has to outlast the reading of the sample's other columns, so it is copied.
  ValueView scalar(size_t column) {
    std::string& buffer = buffers_[column];
    const ValueView found =
        set_.encodings_[column].decode(scalars_.read(shard_->stream(), range_of(column)), buffer);
    const auto* text = std::get_if<std::string_view>(&found);
    return text == nullptr || text->data() == buffer.data() ? found
                                                            : std::string_view(buffer = *text);
  }

  const MdsSet& set_;
  std::optional<size_t> verified_shard_;
  const MdsShard* shard_ = nullptr;
  uint64_t piece_start_ = 0;
  std::shared_ptr<const std::string> piece_;  // The shard's offsets from that row on.
  std::optional<uint64_t> sample_;            // The rest is about it.
  StreamRange record_;
  bool has_starts_ = false;
  std::vector<uint64_t> starts_;  // Of each value, and the end.
  StreamWindow scalars_;
  std::vector<std::string> buffers_;
  StreamWindow blobs_;
  std::optional<size_t> decoded_column_;  // The blob that was read last, and its value.
  ValueView decoded_;
  std::string blob_buffer_;
  std::optional<LargeValue> large_;
  std::string part_;
};

MdsSet::MdsSet(std::span<MdsSource> sources, const std::vector<std::string>& names,
               const OpenRequest& request, const std::shared_ptr<BlockPool>& pool,
               std::shared_ptr<Cache> offsets)
    : FileSet(request.path, kMds.title, *request.context),
      stored_(*sources[0].entry.columns),
      offsets_(std::move(offsets)) {
  for (MdsSource& source : sources)
    add(*shards_.emplace_back(std::make_unique<MdsShard>(std::move(source), pool)),
        request.if_cut_short);
  for (size_t i = 0; i < stored_.size(); ++i)
    schema_.columns.push_back(encodings_.emplace_back(stored_[i].encoding).column(names[i]));
  learn_arrays();
  schema_ = in_context(path(), [&] { return inferred_schema(schema_.columns); });
}

void MdsSet::add(const MdsShard& shard, IfCutShort if_cut_short) {
  const MdsSource& source = shard.source();
  const uint64_t size = source.file->status().size;
  const uint64_t wanted = source.described().bytes;
  const auto details = decltype(ShardFacts::details){
      {"compression", std::string(compression_name(shard.stream().compression()))}};
  if (!source.is_missing && size == wanted) return add_shard(*source.file, shard.rows(), details);
  const bool is_cut = !source.is_missing && size < wanted;
  const std::string damage =
      source.is_missing ? shard.path() + ": missing, though its index.json lists it"
                        : fmt::format("{}: {}it has {} bytes, and its index.json says {}",
                                      shard.path(), is_cut ? "cut short: " : "", size, wanted);
  if (if_cut_short == IfCutShort::kRefuse)
    damaged("{}; `shardfs mount -o salvage` reads the samples that are left", damage);
  const uint64_t whole = is_cut ? shard.whole_rows() : 0;
  add_shard(*source.file, whole, details,
            fmt::format("{}; left out {}", damage, count_of(shard.rows() - whole, "sample")));
}

void MdsSet::learn_arrays() {
  MdsCursor first(*this);
  for (size_t i = 0; i < encodings_.size() && size() > 0; ++i) {
    if (!encodings_[i].wants_example()) continue;
    try {
      encodings_[i].take_example(first.read_stored(0, i, 0, 1));
    } catch (const DataError&) {
      return;  // Files hold arrays of every shape, and reading the sample reports the damage.
    }
    schema_.columns[i] = encodings_[i].column(schema_.columns[i].name);
  }
}

std::unique_ptr<Cursor> MdsSet::cursor() const { return std::make_unique<MdsCursor>(*this); }

// It reads all of the shard, so the answer is kept.
void MdsSet::require_sound(size_t id) const {
  const MdsShard& shard = *shards_[id];
  const auto fault = offsets_->get<std::string>(shard.stream().key(),
                                                [&] { return cached_text(shard.hidden_damage()); });
  if (!fault->empty()) damaged("{}", *fault);
}

void MdsSet::require_sound_shards() const {
  parallel_for(shards_.size(), core_count(), [&](size_t id) { require_sound(id); });
}

// It hints at whole samples, since finding a value within one would already cost a read.
std::function<void()> MdsSet::will_read(std::span<const Cell> cells) const {
  constexpr uint64_t kMostForScalar = 256 << 10;
  MdsCursor finder(*this);
  HintedRanges hints;
  for (const Cell cell : cells) {
    const MdsSource& source = shards_[shard_of(cell.sample)]->source();
    if (source.is_compressed) continue;
    const StreamRange record = finder.record_of(cell.sample);
    if (record.size <= kMostForScalar || schema_.columns[cell.column].is_blob())
      hints.add(*source.file, record);
  }
  std::move(hints).advise();
  return [] {};  // Their other values may yet be wanted.
}

// A name in the schema for each column that any of the shards has.
std::map<std::string, std::string> mds_column_names(const std::vector<MdsSource>& sources,
                                                    std::vector<std::string>& warnings) {
  std::vector<std::string> written;
  std::map<std::string, std::string> names;
  std::set<const void*> seen;
  for (const MdsSource& source : sources) {
    if (!seen.insert(source.entry.columns.get()).second) continue;
    for (const MdsColumn& column : *source.entry.columns) {
      if (!names.emplace(column.name, "").second) continue;
      written.push_back(column.name);
      if (MdsEncoding(column.encoding).is_known()) continue;
      warnings.push_back(
          fmt::format("{}: {} has the unknown encoding {}, so it gives its stored bytes",
                      source.file->path(), quote(column.name), quote(column.encoding)));
    }
  }
  const std::vector<std::string> mapped = map_column_names(written, warnings);
  for (size_t i = 0; i < written.size(); ++i) names[written[i]] = mapped[i];
  return names;
}

}  // namespace

DatasetPtr open_mds_shards(std::vector<MdsSource> sources, const OpenRequest& request) {
  uint64_t total = 0;
  for (const MdsSource& source : sources) total += source.described().bytes;
  const MemoryBudget& memory = request.context->memory();
  const auto pool =
      std::make_shared<BlockPool>(total, request.threads, memory.share(MemoryUse::kDecompressed));
  const auto offsets = std::make_shared<Cache>(memory.share(MemoryUse::kOffsets));
  std::vector<std::string> warnings;
  const auto mapped = mds_column_names(sources, warnings);

  std::vector<DatasetPtr> parts;
  for (auto first = sources.begin(); first != sources.end();) {
    const auto columns = first->entry.columns;
    const auto end = std::find_if(first, sources.end(), [&](const MdsSource& source) {
      return source.entry.columns != columns && *source.entry.columns != *columns;
    });
    std::vector<std::string> names;
    for (const MdsColumn& column : *columns) names.push_back(mapped.at(column.name));
    const auto part =
        std::make_shared<MdsSet>(std::span(first, end), names, request, pool, offsets);
    if (request.verifies_digests) part->require_sound_shards();
    parts.push_back(part);
    first = end;
  }
  return unite(request.path, std::move(parts), std::move(warnings));
}

}  // namespace shardfs
