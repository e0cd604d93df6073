#include "dataset/typed/spellings.h"

#include <utility>

#include "base/bytes.h"
#include "dataset/schema.h"
#include "dataset/wrappers/with_columns.h"

namespace shardfs {
namespace {

struct SpelledColumn {
  size_t position = 0;
  bool asks_of_values = false;  // Otherwise only an absent one has something to tell.
};

class SpellingValues final : public OwnValues {
 public:
  SpellingValues(const std::vector<SpelledColumn>& columns, Cursor& base)
      : columns_(columns), base_(base) {}

  bool has(uint32_t sample, size_t /*column*/) override { return !cell_of(sample).empty(); }
  ValueView value(uint32_t sample, size_t /*column*/) override { return cell_of(sample); }

 private:
  std::string_view cell_of(uint32_t sample) {
    if (sample == sample_) return cell_;
    sample_.reset();
    cell_.clear();
    for (const auto [position, asks_of_values] : columns_) {
      if (!asks_of_values && base_.has(sample, position)) continue;
      append_spelling(cell_, base_.set().schema().columns[position].name,
                      base_.spelling(sample, position));
    }
    sample_ = sample;
    return cell_;
  }

  const std::vector<SpelledColumn>& columns_;
  Cursor& base_;
  std::optional<uint32_t> sample_;
  std::string cell_;
};

}  // namespace

DatasetPtr with_spellings(const DatasetPtr& set, const std::vector<ColumnSource>& sources) {
  std::vector<SpelledColumn> spelled;
  for (const ColumnSource& source : sources) {
    if (!source.needs_spelling()) continue;
    spelled.push_back({require_column(set->schema(), source.column.name), source.is_inexact});
  }
  if (spelled.empty()) return set;
  WithColumns::Columns columns{
      set->schema(), {set->schema().columns.size()}, [spelled](const WithColumns&, Cursor& base) {
        return std::make_unique<SpellingValues>(spelled, base);
      }};
  columns.schema.columns.push_back({"(spellings)", Type::kBytes});  // No other can have the name.
  return std::make_shared<WithColumns>(set, columns);
}

void append_spelling(std::string& cell, std::string_view column, const Spelling& spelling) {
  const uint64_t bits = 2 * uint64_t{spelling.depth} + (spelling.is_omitted ? 1 : 0);
  if (bits == 0 && spelling.json.empty()) return;
  append_sized(cell, column);
  append_varint(cell, bits);
  append_sized(cell, spelling.json);
}

RowSpellings::RowSpellings(const std::vector<ColumnSource>& sources) : spellings_(sources.size()) {
  for (size_t i = 0; i < sources.size(); ++i) {
    if (sources[i].needs_spelling()) columns_.emplace(sources[i].column.name, i);
  }
}

void RowSpellings::read(Cells row) {
  for (const size_t column : given_) spellings_[column] = {};
  given_.clear();
  const std::optional<ValueView> cell = row.size() > spellings_.size() ? row.back() : std::nullopt;
  if (!cell) return;
  for (auto rest = std::get<std::string_view>(*cell); !rest.empty();) {
    const auto column = columns_.find(take_sized(rest));
    const uint64_t bits = take_varint(rest);
    const std::string_view json = take_sized(rest);
    if (column == columns_.end()) continue;
    given_.push_back(column->second);
    spellings_[column->second] = {bits % 2 == 1, static_cast<uint32_t>(bits / 2), json};
  }
}

SpelledColumns::SpelledColumns(const DatasetPtr& whole, std::vector<size_t> wanted)
    : sources(sources_of(with_columns(whole->schema(), wanted), whole->provenance().features)),
      set(with_spellings(whole, sources)),
      columns(std::move(wanted)) {
  if (set != whole) columns.push_back(whole->schema().columns.size());
}

}  // namespace shardfs
