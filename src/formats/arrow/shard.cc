#include "formats/arrow/shard.h"

#include <malloc.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <exception>
#include <tuple>

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/json.h"
#include "base/text.h"
#include "dataset/dataset.h"
#include "formats/arrow/kept_rows.h"
#include "formats/arrow/loader.h"

namespace shardfs::columnar {
namespace {

// What the cache drops goes back to the heap of the thread that decoded it, and stays there. With
// several threads that would come to several times the budget.
void release_freed_memory(uint64_t decoded, uint64_t budget) {
  const uint64_t step = budget / 8 + 1;
  static std::atomic<uint64_t> total = 0;
  const uint64_t before = total.fetch_add(decoded);
  if (before / step != (before + decoded) / step) ::malloc_trim(0);
}

// Damage is kept too, or each row of a bad page would decode it again.
template <typename T>
struct DecodedOrDamage {
  std::shared_ptr<const T> object;
  std::exception_ptr failure;
};

std::string decoded_key(const std::array<uint64_t, 4>& parts) {
  return {reinterpret_cast<const char*>(parts.data()), sizeof parts};
}

// `build` returns the object and its size.
template <typename T, typename Build>
std::shared_ptr<const T> decoded_once(MemoryBudget& memory, const std::array<uint64_t, 4>& key,
                                      const Build& build) {
  const uint64_t budget = memory.share(MemoryUse::kDecodedPages);
  const auto outcome =
      memory.cache(MemoryUse::kDecodedPages).get<DecodedOrDamage<T>>(decoded_key(key), [&] {
        const auto made = std::make_shared<DecodedOrDamage<T>>();
        uint64_t size = 0;
        try {
          std::tie(made->object, size) = build();
        } catch (...) {
          made->failure = caught_from_module();
        }
        release_freed_memory(size, budget);
        // One huge page and a sample's small ones must not push each other out.
        return Cache::Item{made, 512 + std::min(size, budget * 2 / 5)};
      });
  if (outcome->failure) std::rethrow_exception(outcome->failure);
  return outcome->object;
}

Input input_of(const ShardBytes& bytes, uint64_t size) {
  return {size,
          [bytes](uint64_t offset, std::span<char> buffer) { read_whole(*bytes, offset, buffer); }};
}

// pyarrow, too, passes over a range that does not fit the rows, which another program has filtered.
RangeIndex range_index_in(std::string_view pandas_metadata, uint64_t rows) {
  if (pandas_metadata.find("\"range\"") == std::string_view::npos) return {};
  try {
    const Json about = parse_json(pandas_metadata);
    const Json& index = about.at("index_columns").at(0);
    const Json& name = index.at("name");
    if (index.at("kind") != "range" || name.is_null()) return {};
    const RangeIndex range = {name.is_string() ? name.get<std::string>() : json_text(name),
                              index.at("start"), index.at("step")};
    const auto distance = static_cast<long double>(index.at("stop").get<int64_t>()) - range.start;
    return range.step != 0 && std::ceil(distance / range.step) == rows ? range : RangeIndex();
  } catch (const DataError&) {
    return {};
  } catch (const Json::exception&) {
    return {};
  }
}

// The last part of a key says what it stands for.
enum DecodedKind : uint8_t { kChunkKey, kPageKey, kStretchKey, kPlacedKey };

bool holds_its_values(const LeafChunk& chunk) {
  constexpr uint64_t kMostOfPlaces = 256 << 10;
  return chunk.memory() > kMostOfPlaces && chunk.run_of(0).stored.length == 0;
}

std::string kept_name(const Field& leaf, DecodedKind kind, uint64_t number) {
  const char letter = kind == kChunkKey ? 'g' : kind == kPlacedKey ? 'p' : 'r';
  return fmt::format("{}{}{}", leaf.first_leaf, letter, number);
}

std::atomic<uint64_t> next_shard_serial = 0;

}  // namespace

ColumnarShard::ColumnarShard(ShardBytes bytes, TableOpener open, IfCutShort if_cut_short)
    : bytes_(std::move(bytes)), serial_(next_shard_serial++) {
  const std::string& path = bytes_->path();
  try {
    table_ = through_module(path, [&] { return open(input_of(bytes_, status_.size)); });
    if (!table_->damage.empty()) damaged("{}: {}", path, percent_encode(table_->damage));
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::kDamaged) throw;
    if (if_cut_short == IfCutShort::kRefuse) {
      reword(error, "{}; `shardfs mount -o salvage` reads the samples that are left", error.what());
    }
    damage_ = error.what();
  }
  if (is_lost()) return;
  for (const uint64_t count : table_->group_rows) {
    if (count > kMaxSamples - rows()) {
      refuse("{}: has more than the limit of {} samples", path, kMaxSamples);
    }
    first_rows_.push_back(rows() + count);
  }
  range_index_ = range_index_in(metadata("pandas"), rows());
}

std::string_view ColumnarShard::metadata(std::string_view key) const {
  const auto found = table_->metadata.find(key);
  return found == table_->metadata.end() ? "" : std::string_view(found->second);
}

size_t ColumnarShard::group_of(uint64_t row) const {
  return std::ranges::upper_bound(first_rows_, row) - first_rows_.begin() - 1;
}

// Calls body(chunk, the row's run, the first row of its group). An error names all the rows that it
// spoils, so that it is the same for each of them.
template <typename Body>
auto ColumnarShard::with_run(const Field& leaf, uint64_t row, const RowDemand& demand,
                             const Body& body) const {
  const size_t group = group_of(row);
  const uint64_t base = first_rows_[group];
  RowRun run = {0, table_->group_rows[group]};
  try {
    const auto chunk =
        decoded_once<LeafChunk>(memory_, {serial_, leaf.first_leaf, group, kChunkKey}, [&] {
          const std::shared_ptr<const LeafChunk> opened = table_->open(group, leaf.first_leaf);
          consider_chunk(leaf, row, demand, *opened);
          return std::pair(opened, opened->memory());
        });
    run = chunk->run_of(row - base);
    return body(*chunk, run, base);
  } catch (...) {
    const std::string rows =
        run.end_row - run.first_row == 1
            ? fmt::format("row {}", row)
            : fmt::format("rows {} to {}", base + run.first_row, base + run.end_row - 1);
    rethrow_from_module(fmt::format("{}: {}, field {}", bytes_->path(), rows, quote(leaf.name)));
  }
}

RowBlockPtr ColumnarShard::block(const Field& leaf, uint64_t row, const RowDemand& demand) const {
  while (true) {
    if (RowBlockPtr block = block_of(find(leaf, row, demand), leaf, row)) return block;
  }
}

std::optional<LoneValue> ColumnarShard::lone_value(const Field& leaf, uint64_t row,
                                                   const RowDemand& demand,
                                                   RowBlockPtr& found) const {
  const auto place_in_file = [&](const LeafChunk& chunk, const RowRun&, uint64_t base) {
    return chunk.place_of(row - base);
  };
  if (!kept_chunk(leaf, row).page) {
    if (const auto place = with_run(leaf, row, demand, place_in_file)) {
      return LoneValue{place->length, [this, place](uint64_t offset, std::span<char> buffer) {
                         read_whole(*bytes_, place->offset + offset, buffer);
                         return true;
                       }};
    }
  }
  FoundRow kept = find(leaf, row, demand);
  if (const auto size = kept.places ? kept.places->size_of(leaf, row) : std::nullopt) {
    return LoneValue{*size, [this, row, kept](uint64_t offset, std::span<char> buffer) {
                       kept.places->read(*bytes_, *table_, row, offset, buffer);
                       return true;
                     }};
  }
  const auto place = kept.page ? kept_value_place(*kept.page, row) : std::nullopt;
  if (!place) {
    found = block_of(kept, leaf, row);
    if (!found) found = block(leaf, row, demand);
    return std::nullopt;
  }
  return LoneValue{place->length, [this, place, kept](uint64_t offset, std::span<char> buffer) {
                     const bool is_read = kept.page->read(place->offset + offset, buffer);
                     if (!is_read) pages_.forget(kept.name);
                     return is_read;
                   }};
}

// Null if the disk has lost the row.
RowBlockPtr ColumnarShard::block_of(const FoundRow& found, const Field& leaf, uint64_t row) const {
  if (found.block) return found.block;
  if (found.places) return found.places->block(*bytes_, *table_, leaf, row);
  RowBlockPtr block = load_kept_rows(*found.page, leaf, row);
  if (!block) pages_.forget(found.name);
  return block;
}

ColumnarShard::FoundRow ColumnarShard::find_kept(std::string name) const {
  return {nullptr, pages_.find(name), std::move(name)};
}

// The row's chunk in the disk cache, unless it is open. Ask before opening it, which may decode it.
ColumnarShard::FoundRow ColumnarShard::kept_chunk(const Field& leaf, uint64_t row) const {
  const size_t group = group_of(row);
  const bool is_open = memory_.cache(MemoryUse::kDecodedPages)
                           .contains(decoded_key({serial_, leaf.first_leaf, group, kChunkKey}));
  return is_open ? FoundRow() : find_kept(kept_name(leaf, kChunkKey, group));
}

ColumnarShard::FoundRow ColumnarShard::find(const Field& leaf, uint64_t row,
                                            const RowDemand& demand) const {
  if (RowBlockPtr kept = has_stretches_ ? stretch(leaf, row, nullptr) : nullptr) return {kept};
  if (RowBlockPtr kept = has_lone_rows_ ? lone_row(leaf, row) : nullptr) return {kept};
  if (FoundRow found = kept_chunk(leaf, row); found.page) return found;
  return with_run(leaf, row, demand, [&](const LeafChunk& chunk, const RowRun& run, uint64_t base) {
    return find_in_run(leaf, row, demand, chunk, run, base);
  });
}

ColumnarShard::FoundRow ColumnarShard::find_in_run(const Field& leaf, uint64_t row,
                                                   const RowDemand& demand, const LeafChunk& chunk,
                                                   const RowRun& run, uint64_t base) const {
  const uint64_t first = base + run.first_row;
  const uint64_t end = base + run.end_row;
  const PagePolicy::PageKey key = {serial_, leaf.first_leaf, first, kPageKey};
  Cache& cache = memory_.cache(MemoryUse::kDecodedPages);
  const bool is_cheap = chunk.is_verbatim() || holds_its_values(chunk);
  if (!cache.contains(decoded_key(key))) {
    // A pass is better served by all of the page at once.
    const bool passes_through = demand.passes_through(first, end);
    const bool is_pass = passes_through || (demand.kind == RowDemand::kOnward && row == first);
    if (PlacedRowsPtr places = is_cheap || is_pass ? nullptr : places_of(leaf, first))
      return {.places = std::move(places)};
    if (passes_through) {
      try {
        return {decode(leaf, chunk, run, base)};
      } catch (...) {
        caught_from_module();  // Damage is met again below, where it is kept.
      }
    }
    // The first row is where a pass meets the run. Numbers are small enough to keep them all.
    const bool wants_few = demand.kind != RowDemand::kOnward && !demand.is_dense(first, end);
    const bool are_numbers = is_held_as_number(leaf.kind) && leaf.repeated_at == 0;
    if (chunk.is_verbatim() && wants_few && row > first && !are_numbers) {
      const auto own = static_cast<int64_t>(row - base);
      return {decode(leaf, chunk, {own, own + 1}, base)};
    }
    if (FoundRow found = is_cheap ? FoundRow() : find_kept(kept_name(leaf, kPageKey, first));
        found.page)
      return found;
  }
  const RowBlockPtr block = decoded_once<RowBlock>(memory_, key, [&] {
    const RowBlockPtr made = decode(leaf, chunk, run, base, demand.kind);
    if (is_cheap || try_place(leaf, *made, demand)) return std::pair(made, made->bytes());
    if (!policy_.is_worth_keeping({key, first, end, made->bytes()}, row, demand)) {
      keep_lone_rows(leaf, demand, *made);
      return std::pair(made, made->bytes());
    }
    const auto write = [&](const DecodedPages::PageSink& sink) {
      KeptRowsWriter writer(leaf, sink);
      writer.add(*made);
      return writer.finish();
    };
    // It leaves the memory to the pages that have no other place.
    if (pages_.store(kept_name(leaf, kPageKey, first), made->bytes(), write))
      return std::pair(RowBlockPtr(), uint64_t{0});
    stretch(leaf, row, made.get());
    return std::pair(made, made->bytes());
  });
  if (block) {
    // A page at either end of a read may have been decoded for the neighbouring read.
    if (!is_cheap && demand.is_scattered() && !demand.spans(first, end))
      keep_lone_rows(leaf, demand, *block);
    return {block};
  }
  if (FoundRow found = find_kept(kept_name(leaf, kPageKey, first)); found.page) return found;
  cache.erase(decoded_key(key));
  return {decode(leaf, chunk, run, base)};
}

RowBlockPtr ColumnarShard::decode(const Field& leaf, const LeafChunk& chunk, const RowRun& run,
                                  uint64_t base, RowDemand::Kind kind) const {
  check_interrupt();
  // A reader that goes on is better served by the file's own reading ahead, which a hint holds
  // back.
  if (bytes_->is_remote() && run.stored.length > 0 && kind != RowDemand::kOnward)
    bytes_->advise(run.stored.offset, run.stored.length, ByteSource::Advice::kWillRead);
  return std::make_shared<const RowBlock>(leaf, chunk.decode(run), base + run.first_row,
                                          run.end_row - run.first_row);
}

// The disk cache gets the places too, so that a loader's other workers need not decode the page.
bool ColumnarShard::try_place(const Field& leaf, const RowBlock& page,
                              const RowDemand& demand) const {
  if (!PlacedRows::can_place(leaf, page)) return false;
  const uint64_t first = page.first_row();
  policy_.places().get<PlacedRows>(decoded_key({serial_, leaf.first_leaf, first}), [&] {
    const auto places = std::make_shared<PlacedRows>(page);
    if (demand.kind != RowDemand::kOnward) {
      pages_.store(kept_name(leaf, kPlacedKey, first), places->bytes(),
                   [&](const DecodedPages::PageSink&) { return places->stored(); });
    }
    return Cache::Item{places, 512 + places->bytes()};
  });
  return true;
}

// Null unless the run that starts at that row has been placed.
PlacedRowsPtr ColumnarShard::places_of(const Field& leaf, uint64_t first) const {
  if (!is_held_as_text(leaf.kind) || leaf.repeated_at > 0) return nullptr;
  const std::string key = decoded_key({serial_, leaf.first_leaf, first});
  Cache& cache = policy_.places();
  PlacedRowsPtr found = cache.get<PlacedRows>(key, [&] {
    const KeptPagePtr kept = pages_.find(kept_name(leaf, kPlacedKey, first));
    if (!kept) return Cache::Item();
    const auto places = std::make_shared<PlacedRows>(kept->index(), first);
    return Cache::Item{places, 512 + places->bytes()};
  });
  if (!found) cache.erase(key);
  return found;
}

// A column of a compressed batch is decoded whole when it is opened, so all of it is one page.
void ColumnarShard::consider_chunk(const Field& leaf, uint64_t row, const RowDemand& demand,
                                   const LeafChunk& chunk) const {
  const size_t group = group_of(row);
  const uint64_t base = first_rows_[group];
  const PagePolicy::DecodedPage page = {
      {serial_, leaf.first_leaf, group, kChunkKey}, base, first_rows_[group + 1], chunk.memory()};
  if (!holds_its_values(chunk) || !policy_.is_worth_keeping(page, row, demand)) return;
  try {
    pages_.store(kept_name(leaf, kChunkKey, group), page.bytes, [&](const auto& sink) {
      KeptRowsWriter writer(leaf, sink);
      for (RowRun run; run.end_row < table_->group_rows[group];) {
        run = chunk.run_of(run.end_row);
        writer.add(*decode(leaf, chunk, run, base));
      }
      return writer.finish();
    });
  } catch (...) {
    caught_from_module();  // A damaged run spoils only itself.
  }
}

void ColumnarShard::keep_lone_rows(const Field& leaf, const RowDemand& demand,
                                   const RowBlock& page) const {
  constexpr uint64_t kDensest = 32;
  const auto wanted = demand.wanted_in(page.first_row(), page.end_row());
  if (!demand.is_scattered() || page.bytes() < PagePolicy::kLeastBytes ||
      PlacedRows::can_place(leaf, page) ||
      (is_held_as_number(leaf.kind) && leaf.repeated_at == 0) ||
      wanted.size() * kDensest > page.end_row() - page.first_row()) {
    return;
  }
  for (const WantedSample& each : wanted) {
    const uint64_t row = each.sample - demand.first_sample;
    policy_.lone_rows().get<RowBlock>(decoded_key({serial_, leaf.first_leaf, row}), [&] {
      const auto copy = std::make_shared<RowBlock>(page.part(leaf, row, row + 1));
      return Cache::Item{copy, 512 + copy->bytes()};
    });
    has_lone_rows_ = true;
  }
}

RowBlockPtr ColumnarShard::lone_row(const Field& leaf, uint64_t row) const {
  const std::string key = decoded_key({serial_, leaf.first_leaf, row});
  Cache& cache = policy_.lone_rows();
  return cache.contains(key) ? cache.get<RowBlock>(key, [] { return Cache::Item(); }) : nullptr;
}

// Without room on the disk, a reader that advances in hundreds of places at once, as under @mix,
// would decode a page for each row. So the next few rows are copied out of `page`, and stay in
// memory. Without a page, this looks for them.
RowBlockPtr ColumnarShard::stretch(const Field& leaf, uint64_t row, const RowBlock* page) const {
  constexpr uint64_t kRows = 32;        // A run of @mix.
  constexpr uint64_t kStretches = 320;  // Its lanes, with room to spare.
  Cache& cache = memory_.cache(MemoryUse::kGatheredRows);
  const std::string key = decoded_key({serial_, leaf.first_leaf, row / kRows, kStretchKey});
  if (page == nullptr && !cache.contains(key)) return nullptr;
  if (page != nullptr) cache.erase(key);
  const RowBlockPtr kept = cache.get<RowBlock>(key, [&] {
    if (page == nullptr) return Cache::Item();
    const uint64_t last = std::min((row / kRows + 1) * kRows, page->end_row());
    const uint64_t room = memory_.share(MemoryUse::kGatheredRows) / kStretches;
    uint64_t end = row;
    for (uint64_t bytes = 0; end < last && (bytes += page->bytes_of(end)) <= room;) ++end;
    const auto rows = std::make_shared<RowBlock>(page->part(leaf, row, end));
    has_stretches_ = true;
    return Cache::Item{rows, 512 + rows->bytes()};
  });
  return kept && row >= kept->first_row() && row < kept->end_row() ? kept : nullptr;
}

RowRun ColumnarShard::run_of(const Field& leaf, uint64_t row) const {
  if (kept_chunk(leaf, row).page) {
    const size_t group = group_of(row);
    return {static_cast<int64_t>(first_rows_[group]), static_cast<int64_t>(first_rows_[group + 1])};
  }
  return with_run(leaf, row, {}, [&](const LeafChunk&, const RowRun& run, int64_t base) {
    const uint64_t first = base + run.first_row;
    const RowRun unread = {base + run.first_row, base + run.end_row};
    if (memory_.cache(MemoryUse::kDecodedPages)
            .contains(decoded_key({serial_, leaf.first_leaf, first, kPageKey})))
      return unread;
    if (const PlacedRowsPtr places = places_of(leaf, first)) {
      const auto own = static_cast<int64_t>(row);
      return RowRun{own, own + 1, places->extent_of(row)};
    }
    if (pages_.find(kept_name(leaf, kPageKey, first))) return unread;
    return RowRun{unread.first_row, unread.end_row, run.stored};
  });
}

FileExtent ColumnarShard::extent_of(const Field& leaf, uint64_t first, uint64_t last) const try {
  if (kept_chunk(leaf, first).page) return {};
  return with_run(leaf, first, {}, [&](const LeafChunk& chunk, const RowRun& run, uint64_t base) {
    const FileExtent from = run.stored;
    const FileExtent to = chunk.run_of(last - base).stored;
    if (from.length == 0 || to.offset < from.offset) return FileExtent();
    return FileExtent{from.offset, to.offset + to.length - from.offset};
  });
} catch (const DataError&) {
  return {};  // Whoever reads the rows gets the error.
}

std::vector<std::string> ColumnarShard::dictionary(const Field& leaf, size_t group) const {
  return through_module(bytes_->path(),
                        [&] { return table_->open(group, leaf.first_leaf)->dictionary(); });
}

std::optional<uint64_t> ColumnarShard::length_of(const Field& leaf, uint64_t row) const {
  if (kept_chunk(leaf, row).page) return std::nullopt;
  return with_run(leaf, row, {}, [&](const LeafChunk& chunk, const RowRun&, uint64_t base) {
    return chunk.length_of(row - base);
  });
}

}  // namespace shardfs::columnar
