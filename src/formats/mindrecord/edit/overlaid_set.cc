#include "formats/mindrecord/edit/overlaid_set.h"

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "base/log.h"
#include "formats/mindrecord/history/history.h"

namespace shardfs {
namespace {

class OverlaidCursor final : public Cursor {
 public:
  explicit OverlaidCursor(const OverlaidSet& set)
      : Cursor(set, false), overlaid_(set), base_(set.base().cursor()) {}

  ValueView value(uint64_t sample, size_t column) override {
    if (!is_overlaid(sample, column)) return base_->value(base_sample(column), base_column(column));
    const Column& described = overlaid_.schema().columns[column];
    if (described.is_blob()) return value_in(described, blob_ = overlay_->read(name_, column));
    auto held = held_.find(column);
    if (held == held_.end()) held = held_.emplace(column, overlay_->read(name_, column)).first;
    return value_in(described, held->second);
  }

  std::span<const ValueView> scalars(uint64_t sample) override {
    const auto& columns = overlaid_.schema().columns;
    scalars_.resize(columns.size());
    for (size_t i = 0; i < columns.size(); ++i) {
      if (!columns[i].is_blob()) scalars_[i] = value(sample, i);
    }
    return scalars_;
  }

  uint64_t stored_size(uint64_t sample, size_t column) override {
    if (is_overlaid(sample, column)) return overlay_->size(name_, column);
    return base_->stored_size(base_sample(column), base_column(column));
  }

  std::string_view read_bytes(uint64_t sample, size_t column, uint64_t offset,
                              uint64_t length) override {
    if (is_overlaid(sample, column)) return blob_ = overlay_->read(name_, column, offset, length);
    return base_->read_bytes(base_sample(column), base_column(column), offset, length);
  }

  std::string_view peek(uint64_t sample, size_t column, uint64_t length) override {
    if (is_overlaid(sample, column)) return read_bytes(sample, column, 0, length);
    return base_->peek(base_sample(column), base_column(column), length);
  }

  bool is_packed(uint64_t sample, size_t column) override {
    return !is_overlaid(sample, column) &&
           base_->is_packed(base_sample(column), base_column(column));
  }

  uint64_t sample_size(uint64_t sample) override {
    seek(sample);
    if (!is_touched_ && in_base_) return base_->sample_size(*in_base_);
    constexpr uint64_t kMostPerValue = 10;  // Beside its name and its own bytes.
    const auto& columns = overlaid_.schema().columns;
    uint64_t size = 2 * kLengthSize + kMostPerValue;
    for (size_t i = 0; i < columns.size(); ++i) {
      size += columns[i].name.size() + kMostPerValue;
      size += columns[i].is_blob() ? stored_size(sample, i) : value_bytes(value(sample, i)).size();
    }
    return size;
  }

 private:
  void seek(uint64_t sample) {
    if (sample == sample_) return;
    if (sample >= overlaid_.size())
      fail(ERANGE, "{}: no sample {}; the set has {}", overlaid_.path(), sample, overlaid_.size());
    name_ = overlaid_.name_of(sample);
    in_base_ = overlaid_.base().find(name_);
    is_touched_ = run_holding(overlaid_.touched(), name_) != nullptr;
    held_.clear();
    sample_ = sample;
  }

  bool is_overlaid(uint64_t sample, size_t column) {
    seek(sample);
    if (is_touched_ && !overlay_) overlay_ = overlaid_.overlay();
    return is_touched_ && overlay_->has(name_, column);
  }

  [[noreturn]] void fail_lost(size_t column) const {
    damaged("{}: sample {:08}, column {}: the history lacks this value", overlaid_.path(), name_,
            overlaid_.schema().columns[column].name);
  }

  uint32_t base_sample(size_t column) const {
    if (!in_base_) fail_lost(column);
    return *in_base_;
  }

  size_t base_column(size_t column) const {
    const auto found = overlaid_.base_column(column);
    if (!found) fail_lost(column);
    return *found;
  }

  const OverlaidSet& overlaid_;
  std::unique_ptr<Cursor> base_;
  std::unique_ptr<ValueOverlay> overlay_;
  uint64_t sample_ = UINT64_MAX;  // The next four are about it.
  uint32_t name_ = 0;
  std::optional<uint32_t> in_base_;
  bool is_touched_ = false;
  std::map<size_t, std::string> held_;
  std::string blob_;
  std::vector<ValueView> scalars_;
};

}  // namespace

OverlaidSet::OverlaidSet(std::shared_ptr<const ShardSet> base, Schema schema, NameRuns touched,
                         OpenOverlay open_overlay)
    : base_(std::move(base)),
      schema_(std::move(schema)),
      touched_(std::move(touched)),
      open_overlay_(std::move(open_overlay)),
      names_(overlay_runs(names_of(*base_).runs(), touched_)) {
  const auto& stored = base_->schema().columns;
  std::map<std::string_view, size_t> by_name;
  for (size_t i = 0; i < stored.size(); ++i) by_name[stored[i].name] = i;
  for (const Column& column : schema_.columns) {
    const auto found = by_name.find(column.name);
    const bool is_same = found != by_name.end() && stored[found->second] == column;
    base_columns_.push_back(is_same ? std::optional(found->second) : std::nullopt);
  }
}

std::shared_ptr<const OverlaidSet> OverlaidSet::sparing(const NameRuns& spared) const {
  constexpr int64_t kSpared = NameRun::kAbsent + 1;
  NameRuns marked = spared;
  for (NameRun& run : marked) run.time = kSpared;
  NameRuns rest = overlay_runs(touched_, marked);
  std::erase_if(rest, [](const NameRun& run) { return run.time == kSpared; });
  return std::make_shared<OverlaidSet>(base_, schema_, std::move(rest), open_overlay_);
}

timespec OverlaidSet::modified(uint64_t sample) const {
  return time_from_nanoseconds(names_.time_of(sample));
}

std::unique_ptr<Cursor> OverlaidSet::cursor() const {
  return std::make_unique<OverlaidCursor>(*this);
}

// The base scans fastest, so only the touched samples are read one by one.
uint64_t OverlaidSet::scan_range(size_t column, uint64_t first, uint64_t end,
                                 const ValueSink& sink) const {
  OverlaidCursor reader(*this);
  uint64_t next = first;
  uint64_t failures = 0;
  const auto catch_up = [&](uint64_t goal) {
    for (; next < goal; ++next) {
      ValueView value;
      try {
        value = reader.single_value(next, column);
      } catch (const Error& error) {
        if (error.is_unavailable()) throw;
        if (failures++ == 0) log_line(error.what());
        continue;
      }
      sink(next, value);
    }
  };
  const auto in_base = [&](uint64_t sample) -> uint64_t {
    if (sample == size()) return base_->size();
    const SampleNames* names = base_->history().names();
    return names != nullptr ? names->count_below(name_of(sample))
                            : std::min<uint64_t>(name_of(sample), base_->size());
  };
  if (const auto stored = base_columns_[column]) {
    base_->scan_range(*stored, in_base(first), in_base(end),
                      [&](uint64_t sample, const ValueView& value) {
                        const uint32_t name = base_->name_of(sample);
                        if (run_holding(touched_, name) != nullptr) return;
                        catch_up(names_.count_below(name));
                        sink(next++, value);
                      });
  }
  catch_up(end);
  return failures;
}

std::function<void()> OverlaidSet::will_read(std::span<const Cell> cells) const {
  std::vector<Cell> stored;
  for (const Cell cell : cells) {
    const auto sample = base_->find(name_of(cell.sample));
    const auto column = base_columns_[cell.column];
    if (sample && column) stored.push_back({*sample, static_cast<uint32_t>(*column)});
  }
  std::ranges::sort(stored);
  return base_->will_read(stored);
}

}  // namespace shardfs
