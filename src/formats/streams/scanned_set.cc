#include "formats/streams/scanned_set.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "base/fail.h"
#include "base/parallel.h"
#include "base/text.h"

namespace shardfs {
namespace {

std::string salvage_line(const ScannedShard& shard) {
  if (shard.summary().samples() == 0)
    return fmt::format("{}: {}; all of it is left out", shard.stream().file().path(),
                       shard.summary().fault);
  return fmt::format("{}: {}; what follows its first {} is lost", shard.stream().file().path(),
                     shard.summary().fault, count_of(shard.summary().samples(), "sample"));
}

}  // namespace

ScannedShards scan_shards(const OpenRequest& request,
                          const std::function<ShardScanner(size_t shard)>& scanner_of) {
  uint64_t total = 0;
  for (const ShardBytes& file : request.shards) total += file->status().size;
  const auto pool = std::make_shared<BlockPool>(
      total, request.threads,
      request.shards[0]->context().memory().share(MemoryUse::kDecompressed));
  ScannedShards shards(request.shards.size());
  std::mutex mutex;
  uint64_t done = 0;
  parallel_for(shards.size(), request.threads, [&](size_t i) {
    const uint64_t size = request.shards[i]->status().size;
    uint64_t reported = 0;
    const auto report = [&](uint64_t offset) {
      const uint64_t step = std::clamp(offset, reported, size) - reported;
      if (!request.progress || step == 0) return;
      reported += step;
      const std::lock_guard lock(mutex);
      done += step;
      request.progress("scanning, in KiB", done >> 10, total >> 10);
    };
    shards[i] = std::make_shared<ScannedShard>(scanner_of(i), request.shards[i], pool, report);
    report(size);
    const ShardSummary& summary = shards[i]->summary();
    if (!summary.fault.empty() && request.if_cut_short == IfCutShort::kRefuse) {
      damaged("{}: {}; `shardfs mount -o salvage` {}", request.shards[i]->path(), summary.fault,
              summary.samples() == 0
                  ? "leaves this shard out"
                  : fmt::format("reads the {} before that", count_of(summary.samples(), "sample")));
    }
  });
  return shards;
}

ScannedSet::ScannedSet(std::string set_path, std::string_view title, ScannedShards scanned)
    : FileSet(std::move(set_path), title, scanned.at(0)->stream().file().context()),
      shards_(std::move(scanned)),
      is_compressed_(std::ranges::any_of(shards_, [](const auto& shard) {
        return shard->stream().compression() != Compression::kNone;
      })) {}

void ScannedSet::add_shards(const decltype(ShardFacts::details)& details) {
  for (const auto& shard : shards_) {
    auto own = details;
    own.emplace(own.begin(), "compression",
                std::string(compression_name(shard->stream().compression())));
    add_shard(shard->stream().file(), shard->summary().samples(), std::move(own),
              shard->summary().fault.empty() ? "" : salvage_line(*shard), shard->side_version());
  }
}

std::vector<std::string> ScannedSet::warnings() const {
  std::vector<std::string> lines = FileSet::warnings();
  std::map<std::string, std::pair<uint64_t, std::string>> notes;  // A count and the first place.
  for (const auto& shard : shards_) {
    for (const ScanNote& note : shard->summary().notes) {
      auto& [count, place] = notes[note.what];
      if (count == 0) {
        place = note.example + (note.example.empty() ? "" : " in ") + shard->stream().file().path();
      }
      count += note.count;
    }
  }
  for (const auto& [what, seen] : notes) {
    const std::string more = seen.first > 1 ? fmt::format(", and {} more", seen.first - 1) : "";
    lines.push_back(fmt::format("{}: {}{}", what, seen.second, more));
  }
  return lines;
}

std::function<void()> ScannedSet::advise(std::span<const Cell> cells,
                                         const std::function<ShardRange(Cell)>& range_of) {
  HintedRanges hints;
  for (const Cell cell : cells) {
    const auto [stream, extent] = range_of(cell);
    if (stream->compression() == Compression::kNone) hints.add(stream->file(), extent);
  }
  return std::move(hints).advise();
}

const SampleOffsets& SampleFinder::go_to(uint64_t sample) {
  if (!chunk_ || sample < chunk_start_ || sample - chunk_start_ >= chunk_->samples.size()) {
    require_position(set_, sample);
    const size_t found = set_.shard_of(sample);
    chunk_ = set_.shards()[found]->chunk_of(sample - set_.first_sample(found));
    chunk_start_ = set_.first_sample(found) + chunk_->first_sample;
    shard_ = found;
    stream_ = &set_.shards()[found]->stream();
  }
  return chunk_->samples[sample - chunk_start_];
}

void SampleFinder::blame(uint64_t sample, const Error& error) const {
  reword(error, "{}: its sample {}: {}", stream_->file().path(), sample - set_.first_sample(shard_),
         error.what());
}

}  // namespace shardfs
