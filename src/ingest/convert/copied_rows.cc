#include "ingest/convert/copied_rows.h"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <set>

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/parallel.h"
#include "base/text.h"
#include "dataset/bulk/batch_reader.h"
#include "dataset/roles.h"
#include "dataset/schema.h"
#include "dataset/spread.h"
#include "dataset/typed/spellings.h"
#include "dataset/wrappers/overlay.h"
#include "dataset/wrappers/with_columns.h"
#include "formats/as_bytes.h"
#include "ingest/classes/class_numbers.h"
#include "ingest/edits/sample_keys.h"
#include "media/unicode.h"
#include "store/folder/folder_store.h"

namespace shardfs {
namespace {

// A default for a column that the source lacks adds that column.
Schema schema_of_copy(const Schema& source, const CopyRequest& request) {
  const Settings& settings = request.commit.settings;
  Schema schema{{}, {}, source.description};
  for (const size_t column : request.columns) schema.columns.push_back(source.columns[column]);
  std::vector<std::string> candidates = source.index;
  for (const auto& [name, text] : settings.defaults) {
    if (find_ignoring_case(schema, name)) continue;
    TypeGuess guess;
    guess.observe({text});
    schema.columns.push_back(guess.column(name));
    if (guess.survives_index() && !source.find(name)) candidates.push_back(name);
  }
  schema.index = settings.index.value_or(indexable(schema, candidates));
  return schema;
}

// Reuses a string's memory, as fresh pages cost more than filling them.
void keep_value(Value& kept, const ValueView& value) {
  const auto* bytes = std::get_if<std::string_view>(&value);
  if (auto* own = std::get_if<std::string>(&kept); own != nullptr && bytes != nullptr) {
    own->assign(*bytes);
  } else {
    kept = copy_of(value);
  }
}

std::optional<ValueView> value_if_present(Cursor& cursor, uint32_t sample, size_t column) {
  return cursor.has(sample, column) ? std::optional(cursor.value(sample, column)) : std::nullopt;
}

std::vector<size_t> every_column(const Dataset& set) {
  std::vector<size_t> columns(set.schema().columns.size());
  std::iota(columns.begin(), columns.end(), 0);
  return columns;
}

ClassKey class_of(Cursor& cursor, ClassColumns columns, uint32_t sample) {
  for (auto* column : {&columns.name, &columns.label, &columns.split}) {
    if (*column && !cursor.has(sample, **column)) column->reset();
  }
  return columns.key_of([&](size_t column) { return cursor.value(sample, column); });
}

// Fills the gaps in the copied columns, and the whole of new ones, as far as they have defaults.
class DefaultValues final : public OwnValues {
 public:
  DefaultValues(const std::map<size_t, Value>& defaults, const std::vector<size_t>& copied,
                Cursor& source)
      : defaults_(defaults), copied_(copied), source_(source) {}

  bool covers(uint32_t sample, size_t column) override {
    return column >= copied_.size() || !source_.has(sample, copied_[column]);
  }
  bool has(uint32_t /*sample*/, size_t column) override { return defaults_.contains(column); }
  ValueView value(uint32_t /*sample*/, size_t column) override {
    return view_of(defaults_.at(column));
  }

 private:
  const std::map<size_t, Value>& defaults_;
  const std::vector<size_t>& copied_;
  Cursor& source_;
};

// The result keeps references to the source and the request.
DatasetPtr with_copied_columns(const Dataset& source, const Schema& schema,
                               const CopyRequest& request) {
  std::map<size_t, Value> defaults;
  WithColumns::Columns columns{schema, {}, {}};
  for (const auto& entry : request.commit.settings.defaults) {
    const size_t column = find_ignoring_case(schema, entry.first).value();
    defaults[column] = in_context("default: " + entry.first, [&] {
      return default_value(schema.columns[column], entry.second);
    });
    columns.made.push_back(column);
  }
  for (size_t column = request.columns.size(); column < schema.columns.size(); ++column) {
    if (!defaults.contains(column)) columns.made.push_back(column);
  }
  DatasetPtr whole(DatasetPtr(), &source);
  if (defaults.empty() && schema.columns == source.schema().columns) return whole;
  columns.open = [defaults, &request](const Dataset&, Cursor& base) {
    return std::make_unique<DefaultValues>(defaults, request.columns, base);
  };
  return std::make_shared<WithColumns>(whole, columns);
}

// Gives the samples of each listed class that class's label.
class ClassLabels final : public OwnValues {
 public:
  ClassLabels(const std::map<std::string, Value, std::less<>>& labels, Cursor& base)
      : labels_(labels), base_(base), classes_(base.set().schema()) {}

  bool covers(uint32_t sample, size_t /*column*/) override { return label_of(sample) != nullptr; }
  ValueView value(uint32_t sample, size_t /*column*/) override {
    return view_of(*label_of(sample));
  }

 private:
  const Value* label_of(uint32_t sample) {
    const auto name = value_if_present(base_, sample, classes_.name.value());
    const auto label = name ? labels_.find(classes_.name_in(*name)) : labels_.end();
    return label == labels_.end() ? nullptr : &label->second;
  }

  const std::map<std::string, Value, std::less<>>& labels_;
  Cursor& base_;
  ClassColumns classes_;
};

}  // namespace

CopiedRows::CopiedRows(const Dataset& source, CopyRequest& request, Report& report)
    : source_(source), request_(request), schema_(schema_of_copy(source.schema(), request)) {
  Settings& settings = request.commit.settings;
  InputReader inputs(source, request.inputs, settings.table, false, report.notes);
  if (request.inputs.adds_columns) add_columns(inputs);
  in_context(report.set, [&] { validate_new_schema(schema_); });
  edited_ = unedited_ = with_copied_columns(source, schema_, request);
  if (!settings.texts.contains("classes") &&
      (schema_.find("label") || schema_.find("box_labels"))) {
    if (const std::string conflict = numbering_conflict(without_as_bytes(source));
        !conflict.empty())
      refuse("{}, and --classes none copies the labels as they are", conflict);
  }
  if (request.inputs.has_lists()) drop(inputs, report);
  if (!request.inputs.update.empty()) update(inputs);
  report.skipped = inputs.skipped();
  settings = settings_for(source, settings);
  if (!settings.classes.empty()) renumber(report);
  survey(report);
  choose_features();
  const OldSet& old = request.commit.old_set;
  require_whole_result(old, request.samples.size(), report.rejected);
  require_nothing_lost(
      old, source, request.samples,
      report.changed > 0U || request.columns.size() < source.schema().columns.size());
  sizes_.resize(size());
  is_estimated_ = may_estimate() && try_estimate();
  is_estimated_ ? adopt_sizes() : measure();
}

// The table's columns take the place of those that only a default would add.
void CopiedRows::add_columns(InputReader& inputs) {
  const Settings& settings = request_.commit.settings;
  Schema copied = with_columns(source_.schema(), request_.columns);
  auto defaults = settings.defaults;
  std::erase_if(defaults,
                [&](const auto& entry) { return find_ignoring_case(copied, entry.first); });
  for (const AddedColumn& added : inputs.new_columns(copied, defaults)) {
    copied.columns.push_back(added.column);
    if (added.is_indexed) copied.index.push_back(added.column.name);
  }
  schema_.columns = copied.columns;
  schema_.index = settings.index.value_or(indexable(copied, copied.index));
}

void CopiedRows::update(InputReader& inputs) {
  Delta changes;
  changes.dropped_columns = columns_left_out(source_.schema(), request_.columns);
  std::vector<bool> is_copied(source_.size());
  for (const uint32_t sample : request_.samples) is_copied[sample] = true;
  ChangedRows rows(source_, changes, [&](uint32_t sample) { return is_copied[sample]; });
  inputs.add_values(schema_, rows);
  updates_.columns = std::move(changes.columns);
  updates_.values = std::move(changes.values);
  edited_ = with_delta(edited_, updates_);
}

std::vector<uint32_t> CopiedRows::rows_in_reading_order(uint64_t first, uint64_t end) const {
  const std::span<const uint32_t> samples = request_.samples;
  std::vector<uint32_t> rows(end - first);
  std::iota(rows.begin(), rows.end(), first);
  if (!std::ranges::is_sorted(samples.subspan(first, end - first)))
    std::ranges::sort(rows, {}, [&](uint32_t row) { return samples[row]; });
  return rows;
}

std::vector<uint64_t> CopiedRows::spread_rows(uint64_t count) const {
  const bool is_whole = size() == source_.size() && std::ranges::is_sorted(request_.samples);
  return is_whole ? spread_samples(source_, count) : RowSource::spread_rows(count);
}

void CopiedRows::drop(InputReader& inputs, Report& report) {
  NameSet listed;
  inputs.add_drops(listed);
  NameSet dropped;
  std::erase_if(request_.samples, [&](uint32_t sample) {
    const uint32_t name = source_.name_of(sample);
    if (listed.contains(name)) dropped.insert(name);
    return listed.contains(name);
  });
  report.dropped = dropped.size();
  if (std::string note = dropped_files_note(source_, dropped); !note.empty())
    report.notes.push_back(std::move(note));
}

// Gives each class its label, and leaves out the samples of a class outside the list.
void CopiedRows::renumber(Report& report) {
  const ClassColumns columns(schema_);
  if (!columns.name || !columns.label)
    refuse("classes: the copy needs a numeric label, and class_name or file_name");
  const Column& label = schema_.columns[*columns.label];
  const auto cursor = edited_->cursor();
  std::set<std::string> names;
  for (const uint32_t row : rows_in_reading_order(0, size())) {
    check_interrupt();
    names.insert(class_of(*cursor, columns, request_.samples[row]).name);
  }
  names.erase("");
  const auto& list = request_.commit.settings.class_list;
  const ClassNumbers numbers(Schema(), 0, {}, names, list);
  for (const std::string& name : names) {
    if (!list || list->contains(nfc(name)))
      labels_[name] = to_value(label, numbers.label_of(name, label));
  }
  edited_ =
      std::make_shared<WithColumns>(edited_, [this, made = *columns.label](const Dataset& base) {
        return WithColumns::Columns{base.schema(), {made}, [this](const Dataset&, Cursor& reader) {
                                      return std::make_unique<ClassLabels>(labels_, reader);
                                    }};
      });
  if (labels_.size() == names.size()) return;
  std::map<uint32_t, std::string> unlisted;  // Their classes, by sample.
  for (const uint32_t row : rows_in_reading_order(0, size())) {
    check_interrupt();
    std::string name = class_of(*cursor, columns, request_.samples[row]).name;
    if (!name.empty() && !labels_.contains(name)) unlisted[request_.samples[row]] = std::move(name);
  }
  std::erase_if(request_.samples, [&](uint32_t sample) {
    const auto found = unlisted.find(sample);
    if (found == unlisted.end()) return false;
    report.rejected.push_back(
        {sample_name(source_, sample), quote(found->second) + " is not in the list of classes"});
    return true;
  });
}

// Counts the rows' classes, and the rows that the copy changes.
void CopiedRows::survey(Report& report) {
  const auto before = unedited_->cursor();
  const auto after = edited_->cursor();
  const ClassColumns classes(schema_);
  const auto is_changed = [&](uint32_t sample) {
    const auto differs = [&](size_t column) {
      const auto old = value_if_present(*before, sample, column);
      const auto now = value_if_present(*after, sample, column);
      return now && !(old && same_value(copy_of(*old), copy_of(*now)));
    };
    if (!labels_.empty() && differs(classes.label.value())) return true;
    if (updates_.empty()) return false;
    for (const auto& [column, values] : updates_.columns) {
      if (values->find(source_.name_of(sample)) && differs(schema_.find(column).value()))
        return true;
    }
    const auto update = updates_.values.find(source_.name_of(sample));
    return update != updates_.values.end() &&
           std::ranges::any_of(update->second, [&](const auto& entry) {
             return differs(schema_.find(entry.first).value());
           });
  };
  ClassCensus census;
  uint64_t changed = 0;
  const bool may_find_any =
      classes.name || classes.label || classes.split || !updates_.empty() || !labels_.empty();
  if (!may_find_any && size() > 0) census.add(ClassKey(), size());
  for (const uint32_t row : rows_in_reading_order(0, may_find_any ? size() : 0)) {
    check_interrupt();
    const uint32_t sample = request_.samples[row];
    census.add(class_of(*after, classes, sample));
    changed += is_changed(sample) ? 1 : 0;
  }
  if (!request_.inputs.update.empty() || !request_.commit.settings.classes.empty())
    report.changed = changed;
  report.classes = census.normalised();
  const std::vector<std::string> lines = report.classes.disagreements(report.classes);
  report.notes.insert(report.notes.end(), lines.begin(), lines.end());
  if (!lines.empty())
    report.notes.emplace_back("--classes merge gives each class one label of its own");
}

void CopiedRows::choose_features() {
  const Settings& settings = request_.commit.settings;
  features_ = source_.provenance().features;
  std::set<std::string>& edited = features_.edited;
  for (const auto& [column, values] : updates_.columns) edited.insert(column);
  for (const auto& [name, values] : updates_.values) {
    for (const auto& [column, value] : values) edited.insert(column);
  }
  for (const auto& [column, text] : settings.defaults)
    edited.insert(schema_.columns[find_ignoring_case(schema_, column).value()].name);
  if (!settings.classes.empty()) edited.emplace(kLabelColumn);
  for (ClassFeature& old : features_.classes) {
    if (!settings.classes.empty() && old.label_column == kLabelColumn) old.names.clear();
  }
  if (settings.is_flat) {
    features_.columns.clear();
    features_.metadata.clear();
  }
  if (folder_format_in(settings.texts) != nullptr)
    edited_ = with_spellings(edited_, sources_of(schema_, features_));
}

void CopiedRows::measure() {
  const std::vector<uint32_t> rows = rows_in_reading_order(0, size());
  const size_t threads = core_count();
  parallel_for(threads, threads, [&](size_t part) {
    const auto cursor = edited_->cursor();
    for (size_t at = rows.size() * part / threads; at < rows.size() * (part + 1) / threads; ++at) {
      check_interrupt();
      sizes_[rows[at]] =
          std::min<uint64_t>(cursor->sample_size(request_.samples[rows[at]]), UINT32_MAX);
    }
  });
  is_estimated_ = false;
  adopt_sizes();
}

void CopiedRows::adopt_sizes() {
  largest_ = sizes_.empty() ? 0 : std::ranges::max(sizes_);
  // Packing can lengthen an array by a sixteenth, a number can take more bytes than it did, and
  // other formats do not count the names that each record has.
  largest_ += largest_ / 16;
  for (const Column& column : schema_.columns) largest_ += 16 + column.name.size();
  const auto sample_at = [&request = request_](uint64_t row) { return request.samples[row]; };
  ordered_ = std::make_shared<OrderedRows>(
      *edited_, RowOrder{.size = size(),
                         .sample_at = sample_at,
                         .columns = every_column(*edited_),
                         .pace = Pace::kWholeSoonest,
                         .row_bytes = total_bytes(0, size()) / (size() + 1) + 1});
}

// Measuring a table would decode it a second time. MindRecord needs exact sizes where its pages are
// to fit the rows closely, and a dry run has to tell whether they do.
bool CopiedRows::may_estimate() const {
  if (!edited_->prefers_batches()) return false;
  const Settings& settings = request_.commit.settings;
  if (folder_format_in(settings.texts) != nullptr) return true;
  return !settings.layout.is_compact && !settings.layout.page_size &&
         !settings.layout.header_size && !request_.commit.is_dry_run;
}

// Each of a few parts gets the mean of some rows from its middle. False if the copy is so small
// that measuring costs little.
bool CopiedRows::try_estimate() {
  constexpr size_t kParts = 16;
  constexpr uint64_t kBytesOfPart = 256 << 10;
  constexpr uint64_t kSmallCopy = 32 << 20;
  if (size() < 4 * kParts) return false;
  const std::vector<uint32_t> in_order = rows_in_reading_order(0, size());
  const std::span<const uint32_t> rows = in_order;
  const std::vector<size_t> columns = every_column(*edited_);
  std::atomic<uint64_t> total = 0;
  parallel_for(kParts, std::min<size_t>(core_count(), 4), [&](size_t nth) {
    const size_t first = rows.size() * nth / kParts;
    const std::span part = rows.subspan(first, rows.size() * (nth + 1) / kParts - first);
    const std::span later = part.subspan(part.size() / 2);
    // In a sparse copy, each further row would cost another page.
    const uint32_t last_sample = request_.samples[later[0]] + 1024;
    Batch batch;
    uint64_t bytes = 0;
    size_t count = 0;
    while (bytes < kBytesOfPart && count < later.size()) {
      std::vector<uint32_t> samples;
      for (const uint32_t row : later.subspan(count, std::min(count + 1, later.size() - count))) {
        if (request_.samples[row] < last_sample) samples.push_back(request_.samples[row]);
      }
      if (samples.empty()) break;
      batch.read(*edited_, samples, columns);
      bytes += batch.bytes();
      count += samples.size();
    }
    for (const uint32_t row : part) sizes_[row] = std::min<uint64_t>(bytes / count, UINT32_MAX);
    total += bytes / count * part.size();
  });
  return total > kSmallCopy;
}

void CopiedRows::require_all_values() const {
  const auto cursor = edited_->cursor();
  std::vector<uint64_t> first_rows(schema_.columns.size(), size());  // That lack each column.
  for (const uint32_t row : rows_in_reading_order(0, size())) {
    check_interrupt();
    for (size_t i = 0; i < first_rows.size(); ++i) {
      if (row < first_rows[i] && !cursor->has(request_.samples[row], i)) first_rows[i] = row;
    }
  }
  std::set<std::pair<uint64_t, size_t>> gaps;
  for (size_t i = 0; i < first_rows.size(); ++i) {
    if (first_rows[i] < size()) gaps.emplace(first_rows[i], i);
  }
  std::vector<std::string> lacking;
  lacking.reserve(gaps.size());
  for (const auto& gap : gaps) lacking.push_back(schema_.columns[gap.second].name);
  if (lacking.empty()) return;
  const std::vector<std::string> others(lacking.begin() + 1, lacking.end());
  refuse(
      "{0}: sample {1:08} has no {2}, and MindRecord has no absent values; --default {2}=VALUE "
      "fills it{3}",
      source_.path(), source_.name_of(request_.samples[gaps.begin()->first]), lacking[0],
      others.empty() ? "" : ". These want a default too: " + some_of(others));
}

template <typename Body>
void CopiedRows::for_sample(uint32_t sample, const Body& body) const {
  try {
    body();
  } catch (const Error& error) {
    if (error.code() != EINVAL && error.code() != EFBIG) throw;
    reword(error, "{}: sample {:08}: {}", source_.path(), source_.name_of(sample), error.what());
  }
}

template <typename Body>
void CopiedRows::for_each_row(uint64_t first, uint64_t end, const Body& body) const {
  std::vector<std::optional<ValueView>> cells(ordered_->order().columns.size());
  BatchReader reader(ordered_, first, end);
  for (Batch batch; reader.next(batch);) {
    for (size_t row = 0; row < batch.rows(); ++row) {
      check_interrupt();
      for (size_t i = 0; i < cells.size(); ++i) cells[i] = batch.value(row, i);
      body(first++, cells);
    }
  }
}

void CopiedRows::read(uint64_t first, uint64_t end, const Sink& sink) const {
  Row values(schema_.columns.size());
  for_each_row(first, end, [&](uint64_t row, const auto& cells) {
    for (size_t i = 0; i < values.size(); ++i) {
      if (!cells[i]) require_all_values();
      keep_value(values[i], cells[i].value());
    }
    for_sample(request_.samples[row], [&] {
      validate_row(schema_, values);
      sink(values);
    });
  });
}

void CopiedRows::read_cells(uint64_t first, uint64_t end, const CellSink& sink) const {
  const std::vector<Column>& columns = schema_.columns;
  for_each_row(first, end, [&](uint64_t row, const auto& cells) {
    for_sample(request_.samples[row], [&] {
      for (size_t i = 0; i < columns.size(); ++i) {
        if (cells[i]) in_context(columns[i].name, [&] { validate_view(columns[i], *cells[i]); });
      }
      sink(row, cells);
    });
  });
}

void CopiedRows::read_columns(uint64_t first, uint64_t end, std::span<const size_t> columns,
                              const CellSink& sink) const {
  const auto cursor = edited_->cursor();
  Row kept(edited_->schema().columns.size());
  std::vector<std::optional<ValueView>> cells(kept.size());
  for (const uint32_t row : rows_in_reading_order(first, end)) {
    check_interrupt();
    for (const size_t column : columns) {
      const auto value = value_if_present(*cursor, request_.samples[row], column);
      if (value) keep_value(kept[column], *value);
      cells[column] = value ? std::optional(view_of(kept[column])) : std::nullopt;
    }
    sink(row, cells);
  }
}

}  // namespace shardfs
