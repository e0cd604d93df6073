// as/webdataset and as/jsonl: shards of a view, in its order, that exist nowhere.

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "base/fail.h"
#include "base/text.h"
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

class VirtualTar final : public GeneratedFile {
 public:
  VirtualTar(Scope shard, uint64_t first)
      : shard_(std::move(shard)), first_(first), size_(outline()->size()) {}

  uint64_t size() const override { return size_; }

  std::string read(uint64_t offset, uint64_t length) const override {
    const auto own = outline();
    fetch_ahead(*own, offset, length);
    return own->read(*shard_.set().cursor(), offset, length);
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
      return TarOutline(shard_.set(), rows, {cell_size, cell_contents});
    });
  }

  // While a reader goes forward, the set hears of the values in its stretch of the tar and the
  // next.
  void fetch_ahead(const TarOutline& tar, uint64_t offset, uint64_t length) const {
    constexpr uint64_t kLongestSkip = 1 << 20;
    const uint64_t stretch = shard_.set().is_remote() ? 16 << 20 : 4 << 20;
    const uint64_t here = offset / stretch;
    std::vector<uint64_t> wanted;
    std::vector<std::function<void()>> passed;
    {
      const std::lock_guard lock(mutex_);
      const uint64_t last = std::exchange(last_end_, offset + length);
      if (offset == 0 || offset > last + kLongestSkip || offset + kLongestSkip < last) return;
      for (auto each = hinted_.begin(); each != hinted_.end();) {
        const bool is_near = each->first + 1 >= here && each->first <= here + 2;
        if (!is_near && each->second) passed.push_back(std::move(each->second));
        each = is_near ? std::next(each) : hinted_.erase(each);
      }
      for (const uint64_t nth : {here, here + 1}) {
        if (hinted_.try_emplace(nth).second) wanted.push_back(nth);
      }
    }
    for (const auto& done : passed) done();
    for (const uint64_t nth : wanted) {
      auto done = shard_.set().will_read(tar.cells_in(nth * stretch, stretch));
      const std::lock_guard lock(mutex_);
      hinted_[nth] = std::move(done);
    }
  }

  Scope shard_;
  uint64_t first_;
  uint64_t size_;
  mutable std::mutex mutex_;
  mutable uint64_t last_end_ = 0;
  mutable std::map<uint64_t, std::function<void()>> hinted_;  // What to call after each stretch.
};

FilePtr virtual_tar(const Scope& shard, uint64_t first) {
  return std::make_shared<VirtualTar>(shard, first);
}

std::string shards_lack(const Scope& scope) {
  return scope.view->columns().empty() ? "a column" : "";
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

}  // namespace shardfs
