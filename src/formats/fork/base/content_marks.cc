#include "formats/fork/base/content_marks.h"

#include <algorithm>
#include <map>

#include "base/bytes.h"
#include "base/context/context.h"
#include "base/context/passed_checks.h"
#include "base/fail.h"
#include "base/files/path.h"
#include "base/interrupt.h"
#include "base/parallel.h"
#include "base/text.h"
#include "formats/common/file_set.h"
#include "formats/fork/fork.h"
#include "io/archive_folder.h"
#include "io/location.h"
#include "io/remote/digest.h"
#include "io/remote/remote_object.h"

namespace shardfs {
namespace {

// These four are part of what a digest means.
constexpr uint64_t kProbedPiece = 4 << 10;
constexpr uint64_t kDigestedAtOnce = 1 << 20;
constexpr uint64_t kProbedValue = 64 << 10;
constexpr uint64_t kSamplesPerDigest = 256;

// These only decide how much a new fork reads. A base up to these sizes is read whole.
constexpr uint64_t kWholeLocalBytes = 256 << 20;
constexpr uint64_t kWholeRemoteBytes = 4 << 20;
constexpr uint64_t kWholeLocalSamples = 100'000;
constexpr uint64_t kRemoteProbes = 16;

// Each text goes in after its length, so no two series of them are alike.
class RunningDigest {
 public:
  void add(std::string_view text) {
    append_little<uint64_t>(pending_, text.size());
    pending_ += text;
    if (pending_.size() >= kDigestedAtOnce) pending_ = sha256_of(pending_);
  }
  void add_number(uint64_t number) { append_little(pending_, number); }
  std::string text() const { return as_hex(sha256_of(pending_).substr(0, 16)); }

 private:
  std::string pending_;
};

// The `nth` of `count` numbers that are spread evenly from 0 to `last`. It cannot overflow.
uint64_t spread_over(uint64_t last, uint64_t nth, uint64_t count) {
  if (count < 2) return 0;
  return last / (count - 1) * nth + last % (count - 1) * nth / (count - 1);
}

// What the `nth` of `count` parts gets when all of them share `total` evenly.
uint64_t share_of(uint64_t total, size_t nth, size_t count) {
  return (total * (nth + 1) + count - 1) / count - (total * nth + count - 1) / count;
}

std::string digest_of_shard(const ByteSource& file, std::optional<uint64_t> probes,
                            ReadAtOpening known) {
  const uint64_t size = file.status().size;
  const uint64_t piece = std::min(probes ? kProbedPiece : kDigestedAtOnce, size);
  const uint64_t count = probes.value_or((size + kDigestedAtOnce - 1) / kDigestedAtOnce);
  const auto offset_of = [&](uint64_t nth) {
    if (probes == 1U && known == ReadAtOpening::kEnd) return size - piece;
    return probes ? spread_over(size - piece, nth, count) : nth * piece;
  };
  for (uint64_t nth = 1; probes && nth < count; ++nth)
    file.advise(offset_of(nth), piece, ByteSource::Advice::kWillRead);
  RunningDigest digest;
  for (uint64_t nth = 0; nth < count; ++nth) {
    check_interrupt();
    digest.add(file.read(offset_of(nth), std::min(piece, size - offset_of(nth))));
  }
  return digest.text();
}

// Empty if a change might leave it as it is.
std::string state_of_file(const std::string& location, Context& context) {
  if (const auto inside = place_in_archive(location, context))
    return state_of_file(inside->location, context);
  if (is_url(location)) {
    const ObjectPtr object = find_object(location, context);
    return object ? object->version().mark() : "";
  }
  const auto file = std::make_shared<File>(File::open_regular(location));
  const ByteSource::Status status = local_source(file, context)->status();
  return has_telling_stamp(status, false) ? stamp_of(status) : "";
}

ContentMark mark_of_files(const std::vector<std::string>& paths, Context& context) {
  ContentMark mark{.place = hash_text(paths.at(0))};
  std::vector<std::string> states(paths.size());
  parallel_for(paths.size(), opening_threads(paths[0]),
               [&](size_t i) { states[i] = state_of_file(paths[i], context); });
  if (std::ranges::count(states, "") == 0) mark.state = hash_text(join(states, "\n") + '\n');
  return mark;
}

std::vector<size_t> positions_of_columns(const Dataset& set, const std::vector<Column>& columns) {
  std::map<std::string_view, size_t> own;
  for (const Column& column : set.schema().columns) own.emplace(column.name, own.size());
  std::vector<size_t> positions;
  for (const Column& column : columns) {
    if (own.contains(column.name)) positions.push_back(own.at(column.name));
  }
  return positions;
}

// A set is forked to be cleaned, so it may have damaged values.
template <typename Add>
void add_cell(RunningDigest& digest, Cursor& cursor, Cell cell, const Add& add) {
  try {
    const bool is_there = cursor.has(cell.sample, cell.column);
    digest.add_number(is_there ? 1 : 0);
    if (is_there) add();
  } catch (const DataError&) {
    digest.add("damaged");
  }
}

void add_value(RunningDigest& digest, Cursor& cursor, Cell cell, uint64_t most_bytes) {
  add_cell(digest, cursor, cell, [&] {
    if (cursor.set().schema().columns[cell.column].type != Type::kBytes)
      return digest.add(value_bytes(cursor.value(cell.sample, cell.column)));
    const uint64_t size = cursor.stored_size(cell.sample, cell.column);
    digest.add_number(size);
    const uint64_t end = std::min(size, most_bytes);
    for (uint64_t at = 0; at < end; at += kDigestedAtOnce) {
      check_interrupt();
      digest.add(
          cursor.read_bytes(cell.sample, cell.column, at, std::min(kDigestedAtOnce, end - at)));
    }
  });
}

std::string digest_of_samples(const Dataset& set, const std::vector<size_t>& columns,
                              std::optional<uint64_t> probes) {
  const uint64_t count = std::min(probes.value_or(set.size()), set.size());
  // Finding a sample may take several round trips, so they are fetched side by side first.
  const uint64_t fetched = probes && set.is_remote() ? count : 0;
  parallel_for(fetched, kRemoteProbes, [&](size_t nth) {
    const auto sample = static_cast<uint32_t>(spread_over(set.size() - 1, nth, count));
    const auto cursor = set.cursor();
    RunningDigest unused;
    for (const size_t column : columns)
      add_value(unused, *cursor, {sample, static_cast<uint32_t>(column)}, kProbedValue);
  });
  std::vector<std::string> digests((count + kSamplesPerDigest - 1) / kSamplesPerDigest);
  parallel_for(digests.size(), opening_threads(set.path()), [&](size_t group) {
    std::vector<Cell> cells;
    const uint64_t end = std::min(count, (group + 1) * kSamplesPerDigest);
    for (uint64_t nth = group * kSamplesPerDigest; nth < end; ++nth) {
      const auto sample = static_cast<uint32_t>(spread_over(set.size() - 1, nth, count));
      for (const size_t column : columns) cells.push_back({sample, static_cast<uint32_t>(column)});
    }
    std::vector<Cell> sorted = cells;
    std::ranges::sort(sorted);
    const auto has_read = set.will_read(set.is_remote() ? sorted : std::vector<Cell>());
    const auto cursor = set.cursor();
    RunningDigest digest;
    for (const Cell cell : cells) {
      check_interrupt();
      digest.add_number(set.name_of(cell.sample));
      add_value(digest, *cursor, cell, probes ? kProbedValue : UINT64_MAX);
    }
    has_read();
    digests[group] = digest.text();
  });
  RunningDigest all;
  for (const std::string& digest : digests) all.add(digest);
  return all.text();
}

// Only of what a listing tells, so that no file is read.
std::string outline_of_files(const Dataset& set, const std::vector<size_t>& columns) {
  RunningDigest digest;
  const auto cursor = set.cursor();
  const bool has_classes = set.schema().find("class_name").has_value();
  for (uint32_t sample = 0; sample < set.size(); ++sample) {
    check_interrupt();
    for (const size_t position : columns) {
      const Column& column = set.schema().columns[position];
      const Cell cell{sample, static_cast<uint32_t>(position)};
      if (column.name == "file_name" ||
          (has_classes && (column.name == "class_name" || column.name == "label"))) {
        add_value(digest, *cursor, cell, 0);
      } else if (column.type == Type::kBytes) {
        add_cell(digest, *cursor, cell,
                 [&] { digest.add_number(cursor->stored_size(sample, position)); });
      }
    }
  }
  return digest.text();
}

// An edit in place moves a file's time, and a rename moves its inode to another name.
std::string state_of_folder(const Dataset& set) {
  RunningDigest digest;
  for (const ListedFile& file : list_files_below(set.path(), set.context()).value_or(FileList())) {
    // A fork may lie among the files, with its staging directory and its lock.
    if (file.name.find(kForkExtension) != std::string::npos) continue;
    const std::string path = join_path(set.path(), file.name);
    digest.add(file.name);
    if (is_url(path)) {
      const std::string state = state_of_file(path, set.context());
      if (state.empty()) return "";
      digest.add(state);
    } else if (const auto status = stat_path(path)) {
      if (!has_telling_stamp({.changed = nanoseconds(status->st_ctim), .identity = {}}, false))
        return "";
      digest.add_number(status->st_ino);
      digest.add_number(nanoseconds(status->st_ctim));
    }
  }
  return digest.text();
}

std::optional<uint64_t> sample_probes(const Dataset& set, SampleCost cost, size_t nth,
                                      size_t count) {
  if (cost == SampleCost::kRemote) return share_of(kRemoteProbes, nth, count);
  uint64_t bytes = 0;
  for (const ShardFacts& shard : set.shard_facts())
    bytes += std::min(shard.bytes, shard.stored_bytes);
  if (bytes <= kWholeLocalBytes / count && set.size() <= kWholeLocalSamples / count)
    return std::nullopt;
  return std::max<uint64_t>(2, share_of(ContentMark::kMostProbes, nth, count));
}

// Empty if some part's state does not tell.
std::string name_of_passed_check(std::span<const FoundPart> parts,
                                 std::span<const BasePart> recorded) {
  RunningDigest digest;
  for (size_t i = 0; i < parts.size(); ++i) {
    const ContentMark& now = parts[i].facts.mark;
    if (now.state.empty()) return "";
    digest.add(now.place + now.state);
    digest.add(recorded[i].mark.digest);
    digest.add_number(recorded[i].mark.probes.value_or(UINT64_MAX));
    digest.add_number(parts[i].facts.commit);
  }
  return digest.text();
}

}  // namespace

std::vector<FoundPart> found_shards(const Dataset& set, ReadAtOpening known) {
  const std::vector<ShardFacts> shards = set.shard_facts();
  uint64_t total = 0;
  for (const ShardFacts& shard : shards) total += shard.bytes;
  Context& context = set.context();
  const auto probes_for = [&](size_t nth) -> std::optional<uint64_t> {
    const ShardFacts& shard = shards[nth];
    if (is_url(shard.path)) {
      if (shards.size() <= kRemoteProbes)
        return total <= kWholeRemoteBytes ? std::nullopt : std::optional<uint64_t>(2);
      return known != ReadAtOpening::kNothing ? 1 : share_of(kRemoteProbes, nth, shards.size());
    }
    if (total <= kWholeLocalBytes) return std::nullopt;
    // A probe of an encrypted file reads a whole block.
    if (!context.access().key_file.empty()) return 2;
    return std::max<uint64_t>(2, ContentMark::kMostProbes * (shard.bytes >> 10) / (total >> 10));
  };
  std::vector<FoundPart> parts(shards.size());
  parallel_for(shards.size(), opening_threads(set.path()), [&](size_t nth) {
    const ShardFacts& shard = shards[nth];
    parts[nth] = {shard.path,
                  {.name = "",
                   .samples = shard.samples,
                   .bytes = shard.bytes,
                   .mark = mark_of_files({shard.path}, context)},
                  [shard, known, &context](std::optional<uint64_t> probes) {
                    if (probes == 0U) return RunningDigest().text();
                    const auto file = open_bytes(shard.path, context);
                    // An object is pinned, and a shard of MDS may have the time of its index.
                    if (!is_url(shard.path) &&
                        nanoseconds(file->status().modified) != nanoseconds(shard.modified))
                      fail(EIO, "{}: it changed while it was opened", shard.path);
                    return digest_of_shard(*file, probes, known);
                  }};
    parts[nth].facts.mark.probes = probes_for(nth);
  });
  return parts;
}

FoundPart found_stored_set(const DatasetPtr& set, const std::vector<std::string>& files,
                           const std::vector<Column>& columns, SampleCost cost, size_t nth,
                           size_t count) {
  FoundPart part{set->path(),
                 {.name = "",
                  .samples = set->size(),
                  .names_given = set->names_given(),
                  .mark = mark_of_files(files, set->context())},
                 [set, own = positions_of_columns(*set, columns)](std::optional<uint64_t> probes) {
                   return digest_of_samples(*set, own, probes);
                 }};
  part.facts.mark.probes = sample_probes(*set, cost, nth, count);
  return part;
}

FoundPart found_loose_files(const DatasetPtr& set, const std::vector<Column>& columns,
                            const std::vector<std::string>& inputs) {
  Context& context = set->context();
  std::vector<std::string> files = shard_paths(*set);
  const bool is_archive = file_size(files[0], context).has_value();
  std::string state = is_archive ? mark_of_files(files, context).state : state_of_folder(*set);
  for (const std::string& input : inputs) {
    const std::string own = file_size(input, context) ? state_of_file(input, context) : "";
    if (own.empty()) state.clear();
    if (!state.empty()) state += own;
  }
  // A later release may order the same files in another way, so the outline is taken every time.
  const std::vector<size_t> own = positions_of_columns(*set, columns);
  const std::string outline = outline_of_files(*set, own);
  const SampleCost cost = set->is_remote() ? SampleCost::kRemote : SampleCost::kLocal;
  return {set->path(),
          {.name = "",
           .samples = set->size(),
           .names_given = set->names_given(),
           .mark = {.probes = sample_probes(*set, cost, 0, 1),
                    .place = hash_text(set->path()),
                    .state = state.empty() ? "" : hash_text(state + outline)}},
          [set, own, outline](std::optional<uint64_t> probes) {
            RunningDigest digest;
            digest.add(outline);
            digest.add(digest_of_samples(*set, own, probes));
            return digest.text();
          }};
}

void take_digests(std::span<FoundPart> parts) {
  parallel_for(parts.size(), opening_threads(parts[0].path), [&](size_t i) {
    ContentMark& mark = parts[i].facts.mark;
    mark.digest = parts[i].digest(mark.probes);
  });
}

void require_same_content(std::span<const FoundPart> parts, std::span<const BasePart> recorded,
                          bool is_named, bool is_secret, Context& context) {
  std::vector<size_t> doubtful;
  for (size_t i = 0; i < parts.size(); ++i) {
    const BasePart& now = parts[i].facts;
    const BasePart& then = recorded[i];
    if (now.samples != then.samples)
      refuse("{} has {}, and had {}", parts[i].path, count_of(now.samples, "sample"), then.samples);
    if (now.bytes != then.bytes)
      refuse("{} has {}, and had {}", parts[i].path, count_of(now.bytes, "byte"), then.bytes);
    if (now.mark.state.empty() || now.mark.state != then.mark.state ||
        now.mark.place != then.mark.place)
      doubtful.push_back(i);
  }
  if (doubtful.empty()) return;

  const std::string note = is_secret ? "" : name_of_passed_check(parts, recorded);
  if (!note.empty() && has_passed_check(context.disk(), note)) return;
  std::vector<char> differs(doubtful.size());
  parallel_for(doubtful.size(), opening_threads(parts[0].path), [&](size_t nth) {
    const ContentMark& then = recorded[doubtful[nth]].mark;
    differs[nth] = parts[doubtful[nth]].digest(then.probes) != then.digest ? 1 : 0;
  });
  for (size_t nth = 0; nth < doubtful.size(); ++nth) {
    const FoundPart& part = parts[doubtful[nth]];
    const ContentMark& now = part.facts.mark;
    const ContentMark& then = recorded[doubtful[nth]].mark;
    if (differs[nth] != 0) refuse("{} has other content than it had", part.path);
    // The server says that it is another, and a few probes cannot prove it wrong.
    if (is_url(part.path) && then.probes && now.place == then.place && !then.state.empty() &&
        !is_named && !part.has_later_commits)
      refuse("{} was replaced on its server, perhaps by the same content", part.path);
  }
  if (!note.empty()) note_passed_check(context.disk(), note);
}

}  // namespace shardfs
