#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "base/cache.h"
#include "query/fields/coded_column.h"
#include "query/fields/field_reading.h"
#include "query/fields/field_scan.h"
#include "query/fields/field_store.h"
#include "query/selection.h"

namespace shardfs {

class Wrapper;

// One snapshot of a set, and what has been worked out about it. Thread-safe.
class Catalog {
 public:
  // Without a size, the cache's budget follows the number of samples, within the memory.
  // `progress` hears of each scan of a field.
  explicit Catalog(const DatasetPtr& set, std::optional<uint64_t> cache_size = {},
                   Progress progress = {});
  // That of a set which differs from that of `stored` only in these samples, which are in order.
  Catalog(const DatasetPtr& set, std::optional<uint64_t> cache_size,
          std::shared_ptr<const Catalog> stored, std::vector<ChangedSample> changes);

  // Null and empty unless it was made so.
  const Catalog* unchanged() const { return unchanged_.get(); }
  const std::vector<ChangedSample>& changes() const { return changes_; }

  // That of the set as a commit left it, within this one's budget. Throws if it is not kept.
  std::shared_ptr<const Catalog> at_commit(uint64_t commit) const;
  // Empty unless at_commit() made this, or what it was reshaped from.
  std::optional<uint64_t> commit() const { return commit_; }

  // That of a wrapper of the set, which has the same samples with other columns or values. `path`
  // is the view's whose last step makes it. The result shares the budget, and keeps `from`.
  static std::shared_ptr<const Catalog> reshaped(std::shared_ptr<const Catalog> from,
                                                 std::shared_ptr<const Wrapper> set,
                                                 std::string path);
  // Null unless reshaped() made this.
  const Catalog* reshaped_from() const { return reshaped_from_.get(); }
  // The steps that lead to it from the set as it is now. It is empty for that set.
  const std::string& path() const { return path_; }
  // Those of them that decide its values.
  const std::string& shape() const { return shape_; }
  // The earliest catalog that has the same values in a stored or computed column, and that column.
  std::pair<const Catalog*, size_t> source_of(size_t column) const;
  // As Wrapper::is_costly(), for a stored column.
  bool is_costly(size_t column) const;

  const Dataset& set() const { return *set_; }
  const DatasetPtr& shared_set() const { return set_; }

  // These take computed fields, such as data.width, as columns. Their positions lie past the
  // schema, with gaps. A stored column of the same name hides one.
  const Column& column(size_t position) const {
    return is_computed(position) ? entry(position).column : set_->schema().columns[position];
  }
  // Null for a stored column.
  const ComputedField* computed(size_t position) const {
    return is_computed(position) ? &entry(position).field : nullptr;
  }
  // It reads nothing, and so knows no path into JSON.
  std::optional<size_t> find_column(std::string_view name) const;
  // This knows them, and reads a column until it can tell the path's type. A filter needs none.
  enum class Typing : uint8_t { kOneType, kAsEachIs };
  std::optional<size_t> find_field(std::string_view name, Typing typing = Typing::kOneType) const;
  // The same. Throws, and says what there is.
  size_t require_column(std::string_view name, Typing typing = Typing::kOneType) const;
  bool is_computed(size_t position) const { return position >= stored_columns_; }
  bool is_indexed(size_t column) const;
  // Its has(), value() and single_value() serve both kinds. It must not outlive the catalog.
  std::unique_ptr<Cursor> cursor() const;

  // The column must be single-valued. The first call reads all of it, unless the user's cache has
  // it.
  std::shared_ptr<const CodedColumn> field(size_t column) const;
  // The same, to choose among these members or to order them. Throws if one's value is damaged.
  std::shared_ptr<const CodedColumn> field_of(size_t column, const Selection& members) const;
  // Whether field() has given it before, or the user's cache has it.
  bool has_field(size_t column) const;
  // Whether field() is the cheaper way to this many of a column's values, now and for what is
  // likely to follow. If not, reading() is. It notes that they were wanted.
  bool is_worth_coding(size_t column, uint64_t samples, bool needs_codes = false) const;
  FieldReading reading(size_t column, const RisingSamples& samples, const Progress& progress) const;
  const Progress& progress() const { return progress_; }

  struct Scanned {
    std::shared_ptr<const ScannedFields> pass;
    const CodedColumn* field = nullptr;
  };
  // For a cursor that wants one sample of a computed field. Empty until so many have been wanted
  // that working out all of them pays.
  Scanned scan_if_due(size_t column) const;

  // The T that build() returns, whose weight() is its size in bytes. Hold it no longer than one
  // request: only the cache may keep large things alive.
  template <typename T, typename Build>
  std::shared_ptr<const T> cached(const std::string& key, const Build& build) const {
    return cache_->get<T>(shape_.empty() ? key : key + '\0' + shape_, [&] {
      auto object = std::make_shared<T>(build());
      const uint64_t weight = object->weight() + 2 * key.size() + kEntryOverhead;
      return Cache::Item{std::move(object), weight};
    });
  }

  void clear() const { cache_->clear(); }

 private:
  static constexpr uint64_t kEntryOverhead = 1024;

  struct Computed {
    ComputedField field;
    Column column;
  };
  struct FieldUse {
    std::atomic<uint64_t> samples_wanted = 0;
    std::atomic<bool> was_scanned = false;
  };
  // These two only grow, so references into them last.
  struct FieldUses {
    std::mutex mutex;
    std::unordered_map<size_t, FieldUse> by_column;
  };
  // A path's position is its number here, past ComputedField::end_position(). Catalogs that share
  // a cache, or positions, share these too.
  struct JsonPaths {
    std::mutex mutex;
    std::deque<Computed> fields;
    std::map<std::tuple<std::string, Typing, std::string>, size_t> numbers;
  };

  Catalog(DatasetPtr set, std::shared_ptr<Cache> cache);

  const Computed& entry(size_t position) const;
  FieldUse& use_of(size_t column) const;
  std::optional<size_t> find_path(std::string_view name, Typing typing) const;

  // The columns that are read together with this one, itself included.
  std::vector<size_t> pass_of(size_t column) const;
  Scanned scan(size_t column) const;
  ScannedFields read_pass(size_t column) const;
  // Of a computed field. Empty unless the user's cache has it for an earlier commit, or for a base.
  std::optional<KnownFields> known_fields(size_t column) const;
  // Empty for a set that is too small to be worth a file.
  std::optional<KeptFields> kept_fields(size_t column) const;

  DatasetPtr set_;
  size_t stored_columns_;
  std::shared_ptr<Cache> cache_;
  Progress progress_;
  std::optional<uint64_t> commit_;
  std::string path_;
  std::string shape_;
  std::shared_ptr<const Catalog> reshaped_from_;
  const Wrapper* reshaped_set_ = nullptr;  // It is `set_`.
  DatasetPtr current_ = set_;              // Of which `set_` may be an earlier commit.
  std::shared_ptr<const Catalog> unchanged_;
  std::vector<ChangedSample> changes_;
  std::unordered_map<size_t, Computed> computed_;
  std::unordered_map<std::string_view, size_t> columns_;
  std::unique_ptr<FieldUses> uses_ = std::make_unique<FieldUses>();
  std::shared_ptr<JsonPaths> paths_ = std::make_shared<JsonPaths>();
};

// For whatever goes by `column`, and has met `damage` in it. A damaged row leaves a view only if
// the user asks for that, with the step @intact.
[[noreturn]] void fail_at_damaged_value(const Error& damage, std::string_view column);
// It keeps the reference.
DamageSink failing_for(const Column& column);

}  // namespace shardfs
