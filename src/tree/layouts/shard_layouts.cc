// as/webdataset and as/jsonl: shards of a view, in its order, that exist nowhere.

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <utility>

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/parallel.h"
#include "base/scope_exit.h"
#include "base/text.h"
#include "dataset/batch.h"
#include "dataset/typed/json_lines.h"
#include "formats/webdataset/tar_outline.h"
#include "tree/core/generated_file.h"
#include "tree/layouts/dataset_card.h"
#include "tree/layouts/tool_layout.h"
#include "tree/layouts/view_parts.h"

namespace shardfs {
namespace {

// A shard is gone through once when it is looked up, for its size. Small ones start sooner, and
// give a loader's workers more to share.
constexpr uint64_t kShardOfFiles = 128 << 20;
constexpr uint64_t kShardOfText = 16 << 20;

// `first` is the position of the shard's first sample in its split.
using ShardMaker = FilePtr (*)(const Scope& shard, uint64_t first);

bool has_blobs(const Scope& scope) {
  return std::ranges::any_of(scope.set().schema().columns, &Column::is_blob);
}

// Their number follows from the set's headers, so listing them reads no sample.
void add_shards(const Scope& scope, const std::string& place, std::string_view extension,
                uint64_t most_samples, ShardMaker make, ToolFolder& top) {
  const uint64_t bytes = has_blobs(scope) ? kShardOfFiles : kShardOfText;
  const uint64_t usual =
      std::clamp<uint64_t>(bytes / usual_sample_bytes(scope.set()), 1, most_samples);
  std::vector<SplitPattern> patterns;
  for (const ViewSplit& each : splits_of(scope)) {
    const uint64_t samples = each.scope.view->selection()->size();
    const uint64_t count = std::max<uint64_t>((samples + usual - 1) / usual, 1);
    const size_t digits = std::max<size_t>(5, std::to_string(count - 1).size());
    for (uint64_t nth = 0; nth < count; ++nth) {
      const uint64_t first = samples * nth / count;
      const uint64_t end = samples * (nth + 1) / count;
      top.add_file(fmt::format("{}-{:0{}}{}", each.name, nth, digits, extension),
                   [part = each.scope, first, end, make] {
                     return make(part_between(part, first, end), first);
                   });
    }
    std::string pattern = each.name + "-";
    for (size_t digit = 0; digit < digits; ++digit) pattern += "[0-9]";
    patterns.push_back({each.name, pattern.append(extension)});
  }
  add_dataset_card(scope, place, patterns, Json::object(), top);
}

// Without a `split` that only the shards' names gave, as the new names give it too.
std::vector<size_t> columns_in_shards(const Scope& scope) {
  std::vector<size_t> columns = scope.view->columns();
  if (scope.set().provenance().features.has_implied_split && columns.size() > 1)
    std::erase(columns, scope.set().schema().find("split"));
  return columns;
}

// Loaders want one extension for a column, and tell kinds of pictures or sounds by their bytes.
std::string member_extension(const Scope& scope, uint32_t column) {
  if (scope.column(column).type != Type::kBytes) return "";
  const std::string_view agreed = scope.snapshot->extensions.shared(scope.set(), column);
  if (!agreed.empty()) return std::string(agreed);
  const MediaKind kind = media_kind_in(scope, column);
  return kind == MediaKind::kImage ? ".jpg" : kind == MediaKind::kAudio ? ".wav" : "";
}

// Values that have to be made for their sizes, as under @resize, are made on all cores, and kept.
void make_costly_values(const Scope& shard, const TarOutline::TarRows& rows) {
  for (const size_t column : rows.columns) {
    if (!shard.catalog().is_costly(column)) continue;
    parallel_for(rows.samples.size(), core_count(), [&](size_t row) {
      check_interrupt();
      const auto cursor = shard.set().cursor();
      if (cursor->has(rows.samples[row], column)) cursor->stored_size(rows.samples[row], column);
    });
  }
}

class VirtualTar final : public GeneratedFile {
 public:
  VirtualTar(Scope shard, uint64_t first)
      : shard_(std::move(shard)), first_(first), size_(outline()->size()) {}

  uint64_t size() const override { return size_; }

  std::string read(uint64_t offset, uint64_t length) const override {
    const auto tar = outline();
    const Dataset& set = shard_.set();
    // After a jump, a server is still asked for the values of this read side by side.
    const bool is_hinted = fetch_ahead(*tar, offset, length);
    const ScopeExit done(is_hinted || !set.is_remote()
                             ? std::function<void()>([] {})
                             : set.will_read(tar->cells_in(offset, length)));
    std::string bytes = tar->read(*set.cursor(), offset, length);
    if (offset + length >= size_) end_stretches_outside(0, 0);
    return bytes;
  }

 private:
  std::shared_ptr<const TarOutline> outline() const {
    return shard_.view->cached<TarOutline>("tar", [&] {
      TarOutline::TarRows rows{
          {}, columns_in_shards(shard_), {}, first_, shard_.snapshot->modified.tv_sec};
      const auto members = shard_.view->selection();
      for (const Member member : *members) rows.samples.push_back(member.sample);
      for (const size_t column : rows.columns)
        rows.extensions.push_back(member_extension(shard_, column));
      make_costly_values(shard_, rows);
      return TarOutline(shard_.set(), rows, {cell_size, cell_contents});
    });
  }

  // While a reader goes forward, the set hears of the values in its stretch of the tar and the
  // next. Returns whether it does.
  bool fetch_ahead(const TarOutline& tar, uint64_t offset, uint64_t length) const {
    constexpr uint64_t kLongestSkip = 1 << 20;
    const uint64_t last = last_end_.exchange(offset + length);
    if (offset == 0 || offset > last + kLongestSkip || offset + kLongestSkip < last) return false;
    const uint64_t stretch = shard_.set().is_remote() ? 16 << 20 : 4 << 20;
    const uint64_t here = offset / stretch;
    end_stretches_outside(std::max<uint64_t>(here, 1) - 1, here + 3);
    for (const uint64_t nth : {here, here + 1}) {
      std::unique_lock lock(mutex_);
      if (!hinted_.try_emplace(nth).second) continue;
      lock.unlock();
      auto done = shard_.set().will_read(tar.cells_in(nth * stretch, stretch));
      lock.lock();
      hinted_[nth] = std::move(done);
    }
    return true;
  }

  void end_stretches_outside(uint64_t first, uint64_t end) const {
    std::vector<std::function<void()>> passed;
    std::unique_lock lock(mutex_);
    for (auto each = hinted_.begin(); each != hinted_.end();) {
      const bool stays = each->first >= first && each->first < end;
      if (!stays && each->second) passed.push_back(std::move(each->second));
      each = stays ? std::next(each) : hinted_.erase(each);
    }
    lock.unlock();
    for (const auto& done : passed) done();
  }

  Scope shard_;
  uint64_t first_;
  uint64_t size_;
  mutable std::atomic<uint64_t> last_end_ = 0;
  mutable std::mutex mutex_;
  mutable std::map<uint64_t, std::function<void()>> hinted_;  // What to call after each stretch.
};

FilePtr virtual_tar(const Scope& shard, uint64_t first) {
  return std::make_shared<VirtualTar>(shard, first);
}

// Renders a shard's rows, which are asked for in rising order. It reads more at once as it goes on.
class JsonShardRows {
 public:
  JsonShardRows(const Scope& shard, std::shared_ptr<const SpelledColumns> source)
      : members_(shard.view->selection()),
        source_(std::move(source)),
        writer_(source_->sources),
        cells_(source_->columns.size()) {}

  void append(std::string& out, uint64_t position) {
    if (position < first_ || position >= first_ + samples_.size()) read_from(position);
    for (size_t nth = 0; nth < cells_.size(); ++nth)
      cells_[nth] = batch_.value(position - first_, nth);
    writer_.append_line(out, cells_);
  }

 private:
  void read_from(uint64_t position) {
    constexpr uint64_t kMostAtOnce = 64;
    const uint64_t count = std::clamp<uint64_t>(2 * samples_.size(), 1, kMostAtOnce);
    first_ = position;
    samples_.clear();
    for (uint64_t at = position; at < std::min(position + count, members_->size()); ++at)
      samples_.push_back(members_->at(at).sample);
    batch_.read(*source_->set, samples_, source_->columns);
  }

  std::shared_ptr<const Selection> members_;
  std::shared_ptr<const SpelledColumns> source_;
  JsonRowWriter writer_;
  std::vector<std::optional<ValueView>> cells_;
  uint64_t first_ = 0;  // The position of the batch's first row.
  std::vector<uint32_t> samples_;
  Batch batch_;
};

FilePtr virtual_json_lines(const Scope& shard, uint64_t /*first*/) {
  auto source = std::make_shared<const SpelledColumns>(shard.catalog().shared_set(),
                                                       columns_in_shards(shard));
  return rendered_file(shard, "jsonl", "", [source](const Scope& own, Cursor&) -> LineRenderer {
    return [rows = std::make_shared<JsonShardRows>(own, source)](
               std::string& out, uint64_t position, Member) { rows->append(out, position); };
  });
}

std::string shards_lack(const Scope& scope) {
  return scope.view->columns().empty() ? "a column" : "";
}

std::string json_lines_lack(const Scope& scope) {
  for (const size_t column : scope.view->columns()) {
    if (const std::string kind = member_extension(scope, column); !kind.empty() && kind != ".txt") {
      return fmt::format(
          "a view without `{}`, whose files are no text; choose columns with @columns=",
          scope.column(column).name);
    }
  }
  return shards_lack(scope);
}

std::vector<std::string> nothing_left_out(const Scope& /*scope*/) { return {}; }

}  // namespace

const ToolLayout kWebDatasetLayout = {
    "webdataset",
    "The samples in the view's order, as tars for webdataset and other loaders that stream. Their\n"
    "members are those that `shardfs copy --to webdataset` writes.",
    shards_lack,
    [](const Scope& scope, const std::string& place, ToolFolder& top) {
      add_shards(scope, place, ".tar", 10'000, virtual_tar, top);
    },
    nothing_left_out};

const ToolLayout kJsonLinesLayout = {
    "jsonl",
    "The samples in the view's order, as JSON Lines for Hugging Face's datasets and other loaders\n"
    "that stream. Their rows are those that `shardfs copy --to jsonl` writes.",
    json_lines_lack,
    [](const Scope& scope, const std::string& place, ToolFolder& top) {
      add_shards(scope, place, ".jsonl", 100'000, virtual_json_lines, top);
    },
    nothing_left_out};

}  // namespace shardfs
