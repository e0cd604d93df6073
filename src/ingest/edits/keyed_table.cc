#include "ingest/edits/keyed_table.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"
#include "dataset/name_set.h"
#include "dataset/schema.h"
#include "ingest/edits/changed_rows.h"
#include "ingest/tables/plan/table_scan.h"
#include "media/unicode.h"

namespace shardfs {
namespace {

// pandas writes its row numbers too. In text they come first, under no heading, which it calls
// Unnamed: 0 on reading it.
bool holds_row_numbers(const InputColumn& heading, size_t position, const Schema& schema) {
  if (schema.find(heading.name)) return false;
  if (heading.name.starts_with("__index_level_")) return true;
  const Column column = heading.typed.value_or(heading.guess.column(heading.name));
  return position == 0 && (heading.name == "column_0" || heading.name == "Unnamed_0") &&
         column.is_integer() && !column.is_array();
}

KeyField key_field(const Dataset& set, const KeyOptions& keys) {
  const auto position = find_ignoring_case(set.schema(), keys.field);
  if (!position) return in_context("--key", [&] { return keys.find_computed(set, keys.field); });
  const Column& column = set.schema().columns[*position];
  if (column.type == Type::kBytes) refuse("--key: {0} is bytes; try {0}.hash", column.name);
  if (!is_single_valued(column))
    refuse("--key: {} is {}, not a number or a string", column.name, describe(column));
  return {{column.name, column.type},
          [&set, position](const ValueSink& sink) { set.scan(*position, sink); }};
}

// All the names of the samples' files.
KeyField files_of(const Dataset& set) {
  return {{"file_name", Type::kString}, [&set](const ValueSink& sink) {
            for (size_t i = 0; i < set.schema().columns.size(); ++i) {
              if (is_path_column(set.schema().columns[i])) set.scan(i, sink);
            }
          }};
}

// A whole number that has been through a float may have lost its last digits, and so be another's.
int64_t whole_key(double number, Type held_as) {
  const double limit = held_as == Type::kFloat32 ? 0x1p24 : 0x1p53;
  if (std::trunc(number) == number && std::abs(number) < limit) return static_cast<int64_t>(number);
  refuse("{} is not an exact whole number; store the keys as integers or as text", number);
}

}  // namespace

KeyedTable::KeyedTable(std::unique_ptr<InputTable> table, const TableOptions& options,
                       const KeyOptions& keys, Purpose use, NameGuard& guard)
    : table_(std::move(table)),
      keys_(keys),
      guard_(guard),
      is_plain_list_(use == Purpose::kPlainList),
      notes_(table_->notes()) {
  const Schema& schema = guard.set().schema();
  std::vector<std::string> names;
  for (const InputColumn& column : table_->columns()) {
    headings_.push_back({column});
    names.push_back(column.name);
  }
  if (headings_.empty()) return;
  if (use == Purpose::kUpdate) {
    for (const std::string& choice : options.ignore)
      headings_[chosen_column(names, "ignore", choice)].is_used = false;
    for (const std::string& choice : options.categorical)
      headings_[chosen_column(names, "categorical", choice)].is_text = true;
  }
  key_ = is_plain_list_ ? 0 : key_heading();

  const std::string field = keys.field.empty() ? names[key_] : keys.field;
  const bool are_names = equal_ignoring_case(field, "sample") &&
                         (keys.field.empty() || !find_ignoring_case(schema, field));
  if (is_plain_list_ && keys.field.empty()) {
    match_files(SampleKeys::Form::kEither);
  } else if (are_names) {
    match_names();
    if (!guard.are_confirmed()) require_own_files(use);
  } else if (equal_ignoring_case(field, "file_name") &&
             (keys.field.empty() || std::ranges::any_of(schema.columns, is_path_column))) {
    match_files(SampleKeys::Form::kFile);
  } else {
    match_field(key_field(guard.set(), keys));
  }
  if (use == Purpose::kUpdate) require_distinct();

  for (size_t i = 0; i < headings_.size(); ++i) {
    const bool holds_names =
        equal_ignoring_case(names[i], "sample") && !find_ignoring_case(schema, "sample");
    if (i == key_ || holds_names || headings_[i].is_implied ||
        holds_row_numbers(headings_[i], i, schema))
      headings_[i].is_used = false;
    if (column_of_text_field(schema, headings_[i].written))
      headings_[i].name = headings_[i].written;
  }
  skipped_ = std::ranges::count(samples_, kNoSample);
  if (skipped_ == 0) return;
  const uint64_t first = std::ranges::find(samples_, kNoSample) - samples_.begin();
  notes_.push_back(fmt::format("no sample matches {} of its {}, first at {}", skipped_,
                               count_of(samples_.size(), "row"), place_of(first)));
}

std::optional<size_t> column_of_text_field(const Schema& schema, std::string_view heading) {
  constexpr std::string_view kEnding = ".text";
  if (!heading.ends_with(kEnding)) return std::nullopt;
  const auto column = schema.find(heading.substr(0, heading.size() - kEnding.size()));
  return column && schema.columns[*column].type == Type::kBytes ? column : std::nullopt;
}

std::optional<size_t> KeyedTable::find_heading(std::string_view name) const {
  std::optional<size_t> found;
  for (size_t i = 0; i < headings_.size(); ++i) {
    if (!headings_[i].is_used || !equal_ignoring_case(headings_[i].name, name)) continue;
    if (!found || headings_[i].name == name) found = i;
  }
  return found;
}

size_t KeyedTable::key_heading() const {
  auto found = find_heading(keys_.field.empty() ? "sample" : keys_.heading);
  if (!found && keys_.field.empty()) found = find_heading("file_name");
  if (!found) {
    std::vector<std::string> names;
    names.reserve(headings_.size());
    for (const Heading& heading : headings_) names.push_back(heading.name);
    if (keys_.field.empty()) {
      refuse("no `sample` or `file_name` column among {:.200}; --key COL matches rows by another",
             join(names, ", "));
    }
    refuse("no column {} among {:.200}; --key {}=THEIRS says which holds the key",
           quote(keys_.heading), join(names, ", "), keys_.field);
  }
  const std::optional<Column>& typed = headings_[*found].typed;
  if (typed && !is_single_valued(*typed))
    refuse("its key {} is {}, not a number or a string", typed->name, describe(*typed));
  return *found;
}

void KeyedTable::visit_keys(uint64_t first, uint64_t end, const KeyVisitor& visit) const {
  const std::optional<Column>& typed = headings_[key_].typed;
  table_->read({&key_, 1}, first, end, [&](uint64_t row, uint64_t line, auto cells) {
    InputCell key = cells[key_];
    if (key.value && typed->is_array())
      key.value = element_at(typed->type, std::get<std::string_view>(*key.value), 0);
    const auto* real = key.value ? std::get_if<double>(&*key.value) : nullptr;
    const bool is_absent = key.field != nullptr ? key.field->text.empty()
                           : real != nullptr    ? std::isnan(*real)
                                                : !key.value || key.value == ValueView("");
    if (is_absent && keys_.skips_unknown) return;
    if (is_absent) refuse("{} has no {}", table_->place(line), headings_[key_].name);
    try {
      visit(row, key);
    } catch (const Error& error) {
      reword(error, "{}: {}", table_->place(line), error.what());
    }
  });
}

std::string KeyedTable::text_of(const InputCell& cell, size_t heading) const {
  if (cell.field != nullptr) return cell.field->text;
  if (!cell.value) return "";
  const Type type = headings_[heading].typed.value().type;
  const auto* real = std::get_if<double>(&*cell.value);
  return real != nullptr ? std::to_string(whole_key(*real, type)) : value_text(type, *cell.value);
}

// It is empty if the field cannot hold the key. It may be a view of `text`.
std::optional<ValueView> KeyedTable::key_for(const Column& field, const InputCell& key,
                                             std::string& text) const {
  ValueView value = key.field != nullptr ? std::string_view(key.field->text) : key.value.value();
  const auto* written = std::get_if<std::string_view>(&value);
  if (!field.is_number()) return written != nullptr ? value : ValueView(text = text_of(key, key_));
  Type type = headings_[key_].typed.value_or(Column()).type;
  if (written != nullptr) {
    if (is_plain_list_ && written->starts_with('0') && is_sample_name(*written)) {
      refuse(
          "{} looks like a sample's name, but --key makes every list go by {}; give this list in a "
          "command without --key",
          *written, field.name);
    }
    const auto whole = field.is_integer() ? parse_integer(*written) : std::nullopt;
    if (whole) return *whole;
    type = field.is_integer() ? Type::kFloat64 : field.type;
    const TableField plain =
        key.field != nullptr ? TableField() : TableField{std::string(*written)};
    const TableField& cell = key.field != nullptr ? *key.field : plain;
    if (is_gap(cell)) return std::nullopt;
    value = std::get<double>(to_value({field.name, type}, cell));
  }
  if (field.is_float()) return convert_number(value, field.type);
  const auto* real = std::get_if<double>(&value);
  return real != nullptr ? ValueView(whole_key(*real, type)) : value;
}

std::string KeyedTable::place_of(uint64_t row) const {
  std::string place;
  table_->read({}, row, row + 1,
               [&](uint64_t, uint64_t line, auto) { place = table_->place(line); });
  return place;
}

void KeyedTable::match_names() {
  const bool has_namesake =
      keys_.field.empty() && find_ignoring_case(guard_.set().schema(), "sample");
  const std::string_view folder = parent_of(table_->path());
  if (base_name(folder) == "tables") guard_.require_own_mount(parent_of(folder));
  SampleKeys finder(guard_, SampleKeys::Form::kName, {}, keys_.skips_unknown);
  samples_.assign(table_->size(), kNoSample);
  visit_keys(0, table_->size(), [&](uint64_t row, const InputCell& key) {
    const std::string name = text_of(key, key_);
    if (has_namesake && !is_sample_name(name)) {
      refuse(
          "{} may be a value of the set's own column `sample`; write a sample's name with all "
          "its 8 digits, or give --key sample to go by that column",
          quote(name));
    }
    samples_[row] = finder.find(name).value_or(kNoSample);
  });
}

// SampleKeys knows every way to write a file, and uses an index, but is slow for many keys. So it
// gets only those of a long table that a join leaves open.
void KeyedTable::match_files(SampleKeys::Form form) {
  constexpr uint64_t kFewRows = 4096;
  const bool joins = form == SampleKeys::Form::kFile && table_->size() > kFewRows;
  if (joins) {
    join_to(files_of(guard_.set()));
  } else {
    samples_.assign(table_->size(), kNoSample);
  }
  if (std::ranges::all_of(samples_, [](uint32_t sample) { return sample < kSeveralSamples; }))
    return;
  std::vector<std::string> open;
  visit_keys(0, table_->size(), [&](uint64_t row, const InputCell& key) {
    if (samples_[row] < kSeveralSamples) return;
    std::string name = text_of(key, key_);
    if (!joins || samples_[row] == kSeveralSamples || may_be_mounted_file(name))
      open.push_back(std::move(name));
  });
  SampleKeys finder(guard_, form, {open.begin(), open.end()}, keys_.skips_unknown);
  visit_keys(0, table_->size(), [&](uint64_t row, const InputCell& key) {
    if (samples_[row] >= kSeveralSamples)
      samples_[row] = finder.find(text_of(key, key_)).value_or(kNoSample);
  });
}

void KeyedTable::match_field(const KeyField& field) {
  join_to(field);
  const auto bad = std::ranges::find_if(samples_, [&](uint32_t sample) {
    return sample == kSeveralSamples || (sample == kNoSample && !keys_.skips_unknown);
  });
  if (bad == samples_.end()) return;
  const uint64_t row = bad - samples_.begin();
  visit_keys(row, row + 1, [&](uint64_t, const InputCell& cell) {
    std::string text;
    const auto key = key_for(field.column, cell, text);
    const std::string shown =
        quote(key ? value_text(field.column.type, *key) : text_of(cell, key_));
    const auto samples = key ? samples_with_key(field, *key) : std::vector<uint32_t>();
    if (samples.size() < 2)
      refuse("no sample has the {} {}; {}", field.column.name, shown, kSkipAdvice);
    refuse("samples {} and {} both have the {} {}; give --key a field that tells them apart",
           sample_name(guard_.set(), samples[0]), sample_name(guard_.set(), samples[1]),
           field.column.name, shown);
  });
  refuse("it changed while it was read");
}

void KeyedTable::join_to(const KeyField& field) {
  samples_ = join_rows(field, table_->size(), [&](const ValueSink& sink) {
    std::string text;
    visit_keys(0, table_->size(), [&](uint64_t row, const InputCell& cell) {
      if (const auto key = key_for(field.column, cell, text)) sink(row, *key);
    });
  });
}

// A table with both names and file names shows whether it was made for this set.
void KeyedTable::require_own_files(Purpose use) const {
  const Dataset& set = guard_.set();
  const auto column = find_string_column(set.schema(), "file_name");
  const auto heading = find_heading("file_name");
  if (!column || !heading || heading == key_) return;
  const auto cursor = set.cursor();
  std::vector<std::pair<uint64_t, std::string>> differing;  // Rows, with their files.
  table_->read({&*heading, 1}, 0, table_->size(), [&](uint64_t row, uint64_t, auto cells) {
    std::string file = text_of(cells[*heading], *heading);
    if (file.empty() || samples_[row] == kNoSample) return;
    const auto own = readable_value(*cursor, samples_[row], *column);
    const auto* name = own ? &std::get<std::string>(*own) : &file;
    if (*name != file && nfc(*name) != nfc(file)) differing.emplace_back(row, std::move(file));
  });
  std::unordered_set<std::string_view> paths;
  for (const auto& [row, file] : differing) paths.insert(file);
  const SamplesByName others = samples_named(set, *column, paths);
  for (const auto& [row, file] : differing) {
    if (use == Purpose::kUpdate && !others.contains(nfc(file))) continue;
    refuse(
        "{}: {} is not sample {}, so the table may be another set's; give --key file_name to go by "
        "the files, or --since N if it was made from commit N of this set",
        place_of(row), quote(file), sample_name(set, samples_[row]));
  }
}

void KeyedTable::require_distinct() const {
  NameSet seen;
  for (size_t row = 0; row < samples_.size(); ++row) {
    if (samples_[row] == kNoSample || seen.insert(samples_[row])) continue;
    refuse("{}: sample {} is named a second time, after {}", place_of(row),
           sample_name(guard_.set(), samples_[row]),
           place_of(std::ranges::find(samples_, samples_[row]) - samples_.begin()));
  }
}

void KeyedTable::read(const RowSink& sink) const {
  std::vector<size_t> used;
  for (size_t i = 0; i < headings_.size(); ++i) {
    if (headings_[i].is_used) used.push_back(i);
  }
  table_->read(used, 0, samples_.size(), [&](uint64_t row, uint64_t line, auto cells) {
    try {
      if (samples_[row] != kNoSample) sink(samples_[row], cells);
    } catch (const Error& error) {
      reword(error, "{}: {}", table_->place(line), error.what());
    }
  });
}

void KeyedTable::fail_at(uint32_t sample, const Error& error) const {
  reword(error, "{}: {}", place_of(std::ranges::find(samples_, sample) - samples_.begin()),
         error.what());
}

}  // namespace shardfs
