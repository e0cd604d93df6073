#include <fmt/format.h>

#include "base/text.h"
#include "query/bins.h"
#include "tree/directories/directories.h"

namespace shardfs {
namespace {

uint32_t most_bins(const Scope& scope) {
  return scope.view->settings().bins.value_or(kDefaultBins);
}

std::string cache_key(const Scope& scope, size_t column) {
  return fmt::format("bins {} {}", column, most_bins(scope));
}

std::shared_ptr<const Bins> bins_of(const Scope& scope, size_t column) {
  return scope.catalog().cached<Bins>(cache_key(scope, column), [&] {
    if (const DatasetPtr& reference = scope.snapshot->options.bins_from) {
      const Catalog other(reference);
      const auto namesake = other.find_field(scope.column(column).name);
      if (namesake && other.column(*namesake).is_number() &&
          is_single_valued(other.column(*namesake)))
        return Bins(*other.field(*namesake), reference->size(), most_bins(scope));
    }
    return Bins(*scope.catalog().field(column), scope.set().size(), most_bins(scope));
  });
}

std::shared_ptr<const Members> members_in(const Scope& scope, size_t column, uint32_t bin) {
  const auto bins = bins_of(scope, column);
  const auto selection = scope.view->selection();
  const Partition::BucketOf bin_of =
      [bins, field = scope.catalog().field_of(column, *selection)](uint32_t sample) {
        const uint32_t code = field->code(sample);
        return code == CodedColumn::kNoCode ? code : bins->bin_of(field->value(code));
      };
  const auto partition = scope.view->cached<Partition>(
      cache_key(scope, column), [&] { return Partition(*selection, bins->nan_bin() + 1, bin_of); });
  return std::make_shared<Bucket>(selection, partition, bin_of, bin);
}

class BinListing final : public Directory {
 public:
  BinListing(const Scope& scope, size_t column) : Directory(scope), column_(column) {}

  Child find(Cursor&, std::string_view name) const override {
    const auto bin = parse_integer<uint32_t>(name.substr(0, name.find('_')));
    if (!bin) return {};
    const auto bins = bins_of(scope(), column_);
    if (*bin >= count(*bins) || name != name_of(*bins, *bin)) return {};
    const auto stored = [own = scope(), column = column_, nth = *bin](const View&) {
      return members_in(own, column, nth);
    };
    const auto passes = [bins, nth = *bin](const ValueView& value) {
      return bins->bin_of(value) == nth;
    };
    return member_listing(scope(), {stored, {Place::kSamples}, ValueTest{column_, passes}});
  }

  void list(Cursor&, uint64_t from, const Emit& emit) const override {
    const auto bins = bins_of(scope(), column_);
    for (uint64_t bin = from, end = count(*bins); bin < end; ++bin) {
      if (!emit(name_of(*bins, bin), NodeKind::kDirectory, bin + 1)) return;
    }
  }

  bool may_rename_entries() const override { return true; }

 private:
  // Under bins_from, this set may have gaps where the other has none.
  uint32_t count(const Bins& bins) const {
    const bool has_nan = bins.has_nan() || holds_nan(*scope().catalog().field(column_));
    return bins.nan_bin() + (has_nan ? 1 : 0);
  }

  std::string name_of(const Bins& bins, uint32_t bin) const {
    const size_t width = std::to_string(most_bins(scope()) - 1).size();
    if (bin == bins.nan_bin()) return fmt::format("{:0{}}_nan..nan", bin, width);
    return fmt::format("{:0{}}_{}..{}", bin, width, bins.low(bin), bins.high(bin));
  }

  size_t column_;
};

bool has_bins(const Scope& scope, size_t column) {
  return scope.column(column).is_number() && is_single_valued(scope.column(column)) &&
         (scope.catalog().is_computed(column) ||
          scope.reference_column(column).column().is_number());
}

}  // namespace

Child bins_directory(const Scope& scope) {
  return column_listing(scope, has_bins, [](const Scope& in, size_t column) -> DirectoryPtr {
    return has_bins(in, column) ? std::make_shared<BinListing>(in, column) : nullptr;
  });
}

}  // namespace shardfs
