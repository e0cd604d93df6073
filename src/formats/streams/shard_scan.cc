#include "formats/streams/shard_scan.h"

#include <algorithm>

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "dataset/schema.h"

namespace shardfs {

ShardScan::ShardScan(const ShardStream& stream, std::string_view format, Listener listener)
    : stream_(stream), format_(format), listener_(std::move(listener)) {
  restart();
}

std::optional<Schema> ShardScan::adopt_record(std::string_view text) {
  if (!takes_record_) {
    note("shards that do not fit the schema which they record are read without it", "");
    return std::nullopt;
  }
  summary_.recorded_schema = text;
  try {
    Schema schema = parse_schema(text);
    for (const Column& column : schema.columns) field_number(column.name);
    return schema;
  } catch (const Error&) {
    throw Misfit();
  }
}

uint32_t ShardScan::field_number(std::string_view name) {
  if (const auto known = numbers_.find(name); known != numbers_.end()) return known->second;
  if (numbers_.size() == kMaxColumns) refuse("past the limit of {} columns", kMaxColumns);
  summary_.fields.push_back({std::string(name)});
  return numbers_.emplace(name, numbers_.size()).first->second;
}

void ShardScan::add(const SampleOffsets& sample) {
  constexpr size_t kChunkSize = 16 << 10;
  if (++samples_ > INT32_MAX) refuse("past the limit of {} samples", INT32_MAX);
  append_sample(chunk_, sample);
  if (chunk_.size() >= kChunkSize) end_chunk();
  if (listener_ && (chunk_.empty() || sample.extent.size >= 64 << 10))
    listener_(sample.extent.end());
}

void ShardScan::note(std::string_view what, std::string_view example, uint64_t count) {
  auto known = std::ranges::find(summary_.notes, what, &ScanNote::what);
  if (known == summary_.notes.end())
    known = summary_.notes.insert(known, {std::string(what), std::string(example)});
  known->count += count;
}

void ShardScan::give_up_samples(std::string fault) {
  summary_.fault = std::move(fault);
  summary_.chunks.clear();
  summary_.notes.clear();
  chunk_.clear();
  samples_ = 0;
}

void ShardScan::restart() {
  file_ = std::make_shared<OffsetsFile>(stream_.file(), format_);
  summary_ = {};
  summary_.compression = stream_.compression();
  numbers_.clear();
  chunk_.clear();
  samples_ = 0;
}

std::shared_ptr<OffsetsFile> ShardScan::run(const std::function<void(ShardScan&)>& scan) {
  try {
    scan(*this);
  } catch (const Misfit&) {
    takes_record_ = false;
    restart();
    return run(scan);
  } catch (const DataError& error) {
    if (error.kind() != Error::Kind::kDamaged)
      reword(error, "{}: {}", stream_.file().path(), error.what());
    summary_.fault = error.what();
  }
  if (!chunk_.empty()) end_chunk();
  file_->finish(summary_);
  return file_;
}

void ShardScan::end_chunk() {
  check_interrupt();
  summary_.chunks.push_back(file_->append(chunk_, samples_));
  chunk_.clear();
}

ScannedShard::ScannedShard(ShardScanner scanner, const std::shared_ptr<const ByteSource>& file,
                           std::shared_ptr<BlockPool> pool, const ShardScan::Listener& listener)
    : scanner_(std::move(scanner)) {
  const bool is_known = OffsetsFile::find(*file, scanner_.name, summary_) != nullptr;
  if (!is_known) summary_.compression = scanner_.compression(file->read_up_to(0, kStreamProbe));
  stream_.emplace(file, summary_.compression, std::move(pool));
  if (is_known) return;
  ShardScan scan(*stream_, scanner_.name, listener);
  if (auto found = scan.run(scanner_.scan); found->is_in_memory()) in_memory_ = std::move(found);
  summary_ = std::move(scan.summary());
}

ScannedShard::~ScannedShard() { open_shards().erase(stream_->key()); }

std::shared_ptr<const ScannedShard::SampleChunk> ScannedShard::chunk_of(uint64_t sample) const {
  const auto place =
      std::ranges::upper_bound(summary_.chunks, sample, {}, &OffsetsChunk::end_sample);
  Cache& chunks = stream_->file().context().memory().cache(MemoryUse::kOffsets);
  return chunks.get<SampleChunk>(fmt::format("{} {}", stream_->key(), place->end_sample), [&] {
    check_interrupt();
    auto chunk = std::make_shared<SampleChunk>();
    chunk->bytes = read_chunk(*place);
    for (std::string_view rest = chunk->bytes; !rest.empty();)
      chunk->samples.push_back(take_sample(rest));
    chunk->first_sample = place->end_sample - chunk->samples.size();
    return Cache::Item{chunk,
                       chunk->bytes.size() + chunk->samples.capacity() * sizeof(SampleOffsets)};
  });
}

std::string ScannedShard::read_chunk(const OffsetsChunk& chunk) const {
  // The file that is open; one that has replaced it meanwhile; a new scan.
  for (const bool is_cache_trusted : {true, true, false}) {
    if (auto bytes = offsets(is_cache_trusted)->read(chunk)) return std::move(*bytes);
    open_shards().erase(stream_->key());
  }
  fail(EIO, "{}: changed while in use", stream_->file().path());
}

std::shared_ptr<OffsetsFile> ScannedShard::offsets(bool is_cache_trusted) const {
  if (const std::lock_guard lock(mutex_); in_memory_) return in_memory_;
  return open_shards().get<OffsetsFile>(stream_->key(), [&] {
    ShardSummary same;
    auto found =
        is_cache_trusted ? OffsetsFile::find(stream_->file(), scanner_.name, same) : nullptr;
    if (!found) {
      log_line(stream_->file().path() + ": its cached offsets are lost, so it is scanned again");
      found = ShardScan(*stream_, scanner_.name, {}).run(scanner_.scan);
    }
    if (const std::lock_guard lock(mutex_); found->is_in_memory()) in_memory_ = found;
    return Cache::Item{found, 1};
  });
}

}  // namespace shardfs
