#include "ingest/folders/file_rows.h"

#include <algorithm>
#include <future>
#include <queue>

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/parallel.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "ingest/stored_names.h"
#include "media/unicode.h"

#include <fmt/ranges.h>

#include "ingest/classes/class_numbers.h"
#include "ingest/folders/contents.h"

namespace shardfs {
namespace {

// Whether the sample has every value that the row has. Names that are spelled differently, and
// equal under NFC, are the same.
bool has_values(Cursor& reader, uint64_t sample, const Row& row, std::span<const size_t> absent) {
  for (size_t i = 0; i < row.size(); ++i) {
    if (std::ranges::binary_search(absent, i)) continue;
    if (!reader.has(sample, i)) return false;
    const Value stored = copy_of(reader.value(sample, i));
    if (same_value(stored, row[i])) continue;
    const Column& column = reader.set().schema().columns[i];
    const bool is_name =
        is_path_column(column) || (column.type == Type::kString && column.name == "class_name");
    if (!is_name || nfc(std::get<std::string>(stored)) != nfc(std::get<std::string>(row[i])))
      return false;
  }
  return true;
}

// Labels and other small values may have been edited before the sample was dropped.
bool had_same_bytes(const StoredSet& set, uint32_t name, const FormerValue& former, const Row& row,
                    std::span<const size_t> absent) {
  const std::vector<Column>& columns = set.schema().columns;
  const auto sample = set.find(name);
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].type != Type::kBytes || std::ranges::binary_search(absent, i)) continue;
    std::optional<Value> bytes = former(i);
    if (!bytes && sample && set.cursor()->has(*sample, i))
      bytes = copy_of(set.cursor()->value(*sample, i));
    if (bytes != row[i]) return false;
  }
  return true;
}

// A folder under @samples/ without any of the set's files is more likely half copied than meant.
void require_some_bytes(const Schema& schema, std::span<const size_t> absent) {
  const auto is_bytes = [&](size_t column) { return schema.columns[column].type == Type::kBytes; };
  const auto lacking = std::ranges::count_if(absent, is_bytes);
  if (lacking == 0 || lacking < std::ranges::count(schema.columns, Type::kBytes, &Column::type))
    return;
  refuse("column '{0}' is missing; default={0}=VALUE fills it",
         schema.columns[*std::ranges::find_if(absent, is_bytes)].name);
}

}  // namespace

FileRows::FileRows(const PlanJob& job, Schema schema, uint64_t page_size)
    : job_(job),
      schema_(std::move(schema)),
      page_size_(page_size),
      left_out_(job_.contents.left_out),
      known_(job_.contents.samples.size() > 0
                 ? known_classes(job_.set, job_.samples, IfDamaged::kFail, &notes_)
                 : ClassCensus()),
      numbered_(classes_to_number()),
      maker_(job_.listing, schema_,
             ClassNumbers(job_.samples.schema(), job_.samples.size(), known_, numbered_,
                          job_.settings.class_list),
             job.set.base() != nullptr),
      rows_(job_.contents.samples.size()) {
  if (job_.settings.class_list && !job_.settings.classes.empty())
    require_agreement(*job_.settings.class_list, known_);
  // In batches, so that the names of a very large commit are not all held twice.
  constexpr size_t kBatch = 500'000;
  for (size_t first = 0; first < rows_.size(); first += kBatch) {
    const FileNames names = validate(first, std::min(first + kBatch, rows_.size()));
    drop_present(first, names);
    if (job_.settings.if_dropped != IfDropped::kAdd) drop_former(first, names);
  }
  std::erase_if(rows_, [](const AcceptedRow& row) { return row.bytes == 0; });
  if (const std::string reason = class_conflict(); !reason.empty()) {
    for (const AcceptedRow& row : std::exchange(rows_, {}))
      refuse_together(job_.listing, job_.contents.samples[row.sample], reason, left_out_);
  }
  for (const AcceptedRow& row : rows_) {
    largest_record_ =
        std::max<uint64_t>({largest_record_, row.raw_bytes, row.bytes - row.raw_bytes});
  }
}

void FileRows::leave_out(size_t sample, const std::string& reason, Reasons& reasons) const {
  const std::lock_guard lock(mutex_);
  shardfs::leave_out(job_.listing, job_.contents.samples[sample], reason, reasons);
}

// Runs the step on all cores, for the samples that are still in, and leaves out those that it
// refuses. Each thread works with a copy of the step.
template <typename Step>
void FileRows::for_samples(size_t first, size_t end, const Step& step, std::string_view stage) {
  constexpr size_t kChunk = 1024;
  Reasons refused;
  parallel_for((end - first + kChunk - 1) / kChunk, core_count(), [&](size_t chunk) {
    Step own = step;
    const size_t from = first + chunk * kChunk;
    const size_t to = std::min(end, from + kChunk);
    for (size_t sample = from; sample < to; ++sample) {
      if (left_out_.contains(path_of(sample))) continue;
      if (const auto reason = refusal_of([&] { own(sample); })) leave_out(sample, *reason, refused);
    }
    const std::lock_guard lock(mutex_);
    if (!stage.empty() && job_.progress) job_.progress(stage, checked_ += to - from, rows_.size());
  });
  left_out_.merge(refused);
}

std::set<std::string> FileRows::classes_to_number() {
  std::set<std::string> classes;
  for_samples(0, job_.contents.samples.size(), [&](size_t sample) {
    const SampleParts parts = parts_of(sample);
    const auto label = std::ranges::find(parts, PartSource::kClassLabel, &SamplePart::source);
    const std::lock_guard lock(mutex_);
    if (label != parts.end()) classes.insert(label->field.text);
  });
  return classes;
}

FileRows::SparseRow FileRows::make_row(const SampleParts& parts, uint64_t* unread) const {
  const bool may_lack = job_.settings.is_in_place || job_.set.has_absent_values();
  SparseRow row;
  row.values = maker_.row(parts, unread, may_lack ? &row.absent : nullptr);
  return row;
}

// Returns the samples' file names, if the set may have some of them. A sample may have none.
FileRows::FileNames FileRows::validate(size_t first, size_t end) {
  const ClassColumns class_columns(schema_);
  const auto name_column = path_column_of(schema_);
  FileNames names(name_column && job_.set.exists() ? end - first : 0);
  const auto check = [&, measure = job_.set.meter(schema_)](size_t sample) {
    uint64_t unread = 0;
    const SampleParts parts = parts_of(sample);
    const bool is_in_place = job_.settings.is_in_place;
    const SparseRow made = make_row(parts, &unread);
    const Row& row = made.values;
    const std::vector<size_t>& absent = made.absent;
    if (!is_in_place) require_some_bytes(schema_, absent);
    // What is read in place need not fit a page, so any size will do that marks it as accepted.
    if (is_in_place) unread = 1;
    const auto [raw, blob] = is_in_place ? RecordSizes{} : measure(row);
    require_page_room(std::max(raw, blob + unread), page_size_);
    if (!names.empty() && !std::ranges::binary_search(absent, *name_column) &&
        (schema_.columns[*name_column].name == "file_name" ||
         parts[0].source == PartSource::kDroppedFile))
      names[sample - first] = std::get<std::string>(row[*name_column]);
    ClassColumns present = class_columns;
    for (auto* column : {&present.name, &present.label, &present.split}) {
      if (std::ranges::count(absent, *column) > 0) column->reset();
    }
    ClassKey key = present.key_of([&](size_t column) { return view_of(row[column]); });
    const std::lock_guard lock(mutex_);
    for (const size_t column : absent) ++absent_values_[column];
    if (absent.empty() || !is_in_place) note_surprises(sample, parts, made);
    rows_[sample] = {static_cast<uint32_t>(sample), static_cast<uint32_t>(raw + blob + unread),
                     static_cast<uint32_t>(raw), &*keys_.insert(std::move(key)).first};
  };
  for_samples(first, end, check, "checking");
  return names;
}

void FileRows::note_surprises(size_t sample, const SampleParts& parts, const SparseRow& row) {
  for (size_t i = 0; i < row.values.size(); ++i) {
    has_empty_array_ |= schema_.columns[i].is_array() && row.values[i] == Value(std::string());
  }
  if (const auto missing = maker_.missing_members(parts); !missing.empty()) {
    odd_.emplace(path_of(sample), fmt::format("its pair lacks {}", fmt::join(missing, ", ")));
  }
  for (const SamplePart& part : parts) {
    if (!part.is_optional) continue;
    const bool is_stored = schema_.find(part.column).has_value();
    if (part.source == PartSource::kDefault) {
      if (is_stored) ++defaulted_[part.column];
      continue;
    }
    // A path says these without being asked, so a set may lack them.
    has_folder_classes_ |= part.column == "class_name" && !part.field.text.empty();
    const bool is_class = part.column == "label" || part.column == "class_name";
    if (is_stored || part.field.text.empty() ||
        (is_class && (schema_.find("label") || schema_.find("class_name"))))
      continue;
    unstored_columns_.insert(part.column);
  }
}

// Takes back a sample that was accepted.
void FileRows::withdraw(size_t sample, const SparseRow& row) {
  rows_[sample].bytes = 0;
  const std::lock_guard lock(mutex_);
  for (const size_t column : row.absent) {
    if (--absent_values_[column] == 0) absent_values_.erase(column);
  }
}

void FileRows::drop_present(size_t first, const FileNames& names) {
  if (names.empty()) return;
  std::unordered_set<std::string_view> wanted;
  for (const auto& name : names) {
    if (name) wanted.insert(*name);
  }
  const auto stored = samples_named(job_.samples, path_column_of(schema_).value(), wanted);
  const auto compare = [&](size_t sample) {
    if (!names[sample - first]) return;
    const auto [begin, end] = stored.equal_range(nfc(*names[sample - first]));
    if (begin == end) return;
    rows_[sample].bytes = 0;  // Also if its file cannot be read.
    const SparseRow row = make_row(parts_of(sample));
    withdraw(sample, row);
    const auto reader = job_.samples.cursor();
    const auto is_equal = [&](const auto& named) {
      return has_values(*reader, named.second, row.values, row.absent);
    };
    if (std::none_of(begin, end, is_equal)) {
      refuse("its name is taken by sample {:08}, which has other values",
             job_.samples.name_of(begin->second));
    }
    const std::lock_guard lock(mutex_);
    already_present_ += job_.contents.samples[sample].size();
  };
  for_samples(first, first + names.size(), compare);
}

// Leaves out the files that an edit has dropped or renamed, so that a folder can be appended again
// without undoing its cleaning.
void FileRows::drop_former(size_t first, const FileNames& names) {
  if (!job_.set.exists() || !job_.set.has_past()) return;
  std::unordered_map<std::string, size_t> samples;  // By name.
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] && rows_[first + i].bytes > 0) samples.emplace(nfc(*names[i]), first + i);
  }
  const auto name_column = path_column_of(job_.set.schema());
  if (samples.empty() || !name_column) return;
  const auto visit = [&](uint32_t name, const FormerValue& former) {
    const auto path = former(*name_column);
    const auto found = path ? samples.find(nfc(std::get<std::string>(*path))) : samples.end();
    SparseRow row;
    if (found == samples.end() || refusal_of([&] { row = make_row(parts_of(found->second)); }) ||
        !had_same_bytes(job_.set, name, former, row.values, row.absent))
      return;
    withdraw(found->second, row);
    // A staged file must stay, as the set does not have it.
    if (job_.settings.if_dropped && !job_.listing.is_staging()) {
      ++skipped_;
    } else {
      leave_out(
          found->second,
          fmt::format("it was sample {:08}, which was {}; dropped=add adds it again, and with "
                      "dropped=skip pack passes over it",
                      name, job_.set.find(name) ? "renamed" : "dropped"),
          left_out_);
    }
    samples.erase(found);
  };
  in_context("without dropped=add, the history must tell which files were dropped",
             [&] { job_.set.visit_former_samples(visit); });
}

// Why the rows would give a class two labels or a label two classes, here or in the set of another
// split. Empty if they would not, or if `classes=` has settled it.
std::string FileRows::class_conflict() const {
  if (rows_.empty() || job_.settings.texts.contains("classes")) return "";
  ClassCensus added;
  for (const AcceptedRow& row : rows_) added.add(*row.key);
  // A new set takes the names and labels that were both written down as they are.
  if (has_labelled_classes(schema_) && (job_.set.exists() || has_folder_classes_)) {
    if (const std::string conflict = label_conflict(known_, added); !conflict.empty())
      return conflict +
             (has_folder_classes_ ? ", and class_from=none takes no folder for a class" : "");
  }
  if (job_.settings.class_list || job_.settings.is_in_place) return "";
  ClassList classes = job_.contents.box_classes;
  const ClassList known_labels = known_.normalised().labels();
  const auto is_new = [&](const std::string& name) {
    return !name.empty() && !known_labels.contains(nfc(name));
  };
  if (std::ranges::any_of(numbered_, is_new)) {
    added.add(known_);
    classes = added.numbering();
  }
  return classes.empty() ? "" : neighbour_disagreement(job_.set.name(), classes);
}

void FileRows::describe(Report& report) const {
  report.already_present = already_present_;
  ClassCensus added;
  // Without a column of names, a key has its file's folder, which is no class if a table gave
  // labels.
  const bool has_class_names = has_folder_classes_ || !ClassColumns(schema_).name_is_path;
  for (const AcceptedRow& row : rows_) {
    if (left_out_.contains(path_of(row.sample))) {
      report.bytes -= row.bytes;
      continue;
    }
    added.add(has_class_names ? *row.key : ClassKey{"", std::nullopt, row.key->split});
    const FileSpan files = job_.contents.samples[row.sample];
    if (job_.contents.describe) job_.contents.describe(files, report);
    for (const uint32_t file : files) {
      if (const auto found = odd_.find(job_.listing.path(file)); found != odd_.end())
        report.odd.push_back({found->first, found->second});
    }
  }
  report.classes = added.normalised();
  for (const auto& [key, samples] : report.classes.counts()) report.new_classes.insert(key.name);
  report.new_classes.erase("");
  for (const auto& [key, samples] : known_.counts()) report.new_classes.erase(nfc(key.name));
  add_notes(report);
}

void FileRows::add_notes(Report& report) const {
  std::vector<std::string>& notes = report.notes;
  notes.insert(notes.end(), notes_.begin(), notes_.end());
  if (!unstored_columns_.empty()) {
    notes.push_back(fmt::format("the set has no column for what the paths say of {}",
                                fmt::join(unstored_columns_, ", ")));
  }
  if (skipped_ > 0)
    notes.push_back(
        fmt::format("passed over, as dropped or renamed: {}", count_of(skipped_, "sample")));
  if (has_empty_array_)
    notes.emplace_back("some arrays are empty, which MindSpore's MindDataset misreads");
  for (const auto& [column, samples] : defaulted_)
    notes.push_back(fmt::format("{} has its default in {}", column, count_of(samples, "sample")));
  for (const auto& [column, samples] : absent_values_) {
    if (job_.settings.is_in_place) break;
    notes.push_back(fmt::format("{} has no value in {}", schema_.columns[column].name,
                                count_of(samples, "new sample")));
  }
  if (!job_.set.exists()) {
    // A title above the list would shift every label, and shows here.
    std::vector<std::string> unused;
    for (const auto& [name, label] : job_.settings.class_list.value_or(ClassList())) {
      if (!report.new_classes.empty() && !report.new_classes.contains(name))
        unused.push_back(fmt::format("{} = {}", name, label));
    }
    if (!unused.empty()) notes.push_back("listed classes with no sample: " + some_of(unused));
    return;
  }
  uint64_t unlabelled = 0;
  for (const auto& [key, samples] : report.classes.counts())
    unlabelled += key.name.empty() && key.label == -1 ? samples : 0;
  if (unlabelled > 0 && !known_.numbering().empty()) {
    notes.push_back(fmt::format("in no class's folder, and so with the label -1: {}",
                                count_of(unlabelled, "sample")));
  }
  ClassCensus all = known_.normalised();
  all.add(report.classes);
  std::ranges::move(all.disagreements(report.classes), std::back_inserter(notes));
}

uint64_t FileRows::rows_before(std::string_view path) const {
  const auto is_before = [&](const AcceptedRow& row) { return path_of(row.sample) < path; };
  return std::ranges::partition_point(rows_, is_before) - rows_.begin();
}

// Leaves out a file that has changed, gone or failed since it was checked. That fails a commit of
// staged files, whose receipt is settled by now, and a new set that would get no sample at all.
std::vector<FileRows::SparseRow> FileRows::read_batch(std::span<const AcceptedRow> batch) const {
  std::vector<SparseRow> rows;
  for (const AcceptedRow& row : batch) {
    const auto reason = refusal_of([&] { rows.push_back(make_row(parts_of(row.sample))); });
    if (!reason) continue;
    leave_out(row.sample, *reason, left_out_);
    const std::lock_guard lock(mutex_);
    if ((++lost_rows_ == rows_.size() && !job_.set.exists()) || job_.listing.is_staging()) {
      refuse("{}: {}", path_of(row.sample), *reason);
    }
  }
  return rows;
}

void FileRows::read(uint64_t first, uint64_t end, const Sink& sink) const {
  read_rows(first, end, [&](const SparseRow& row) { sink(row.values); });
}

void FileRows::read_cells(uint64_t first, uint64_t end, const CellSink& sink) const {
  std::vector<std::optional<ValueView>> cells(schema_.columns.size());
  read_rows(first, end, [&](const SparseRow& row) {
    std::ranges::transform(row.values, cells.begin(), view_of);
    for (const size_t column : row.absent) cells[column].reset();
    sink(first++, cells);
  });
}

// Classes and splits are known from the check. A file that fails here is dealt with when it is
// read.
void FileRows::read_columns(uint64_t first, uint64_t end, std::span<const size_t> columns,
                            const CellSink& sink) const {
  const ClassColumns known(schema_);
  const bool are_known = std::ranges::all_of(columns, [&](size_t column) {
    return column == known.split || (column == known.name && !known.name_is_path) ||
           (column == known.label && has_labelled_classes(schema_));
  });
  std::vector<std::optional<ValueView>> cells(schema_.columns.size());
  for (uint64_t row = first; row < end; ++row) {
    check_interrupt();
    std::ranges::fill(cells, std::nullopt);
    Row values;
    if (are_known) {
      const ClassKey& key = *rows_[row].key;
      if (known.split) cells[*known.split] = key.split;
      if (known.name) cells[*known.name] = key.name;
      if (known.label && key.label) cells[*known.label] = *key.label;
    } else {
      const auto is_bytes = [&](size_t i) { return schema_.columns[i].type == Type::kBytes; };
      uint64_t unread = 0;
      uint64_t* const skips_files = std::ranges::any_of(columns, is_bytes) ? nullptr : &unread;
      std::vector<size_t> absent;
      if (refusal_of(
              [&] { values = maker_.row(parts_of(rows_[row].sample), skips_files, &absent); }))
        continue;
      std::ranges::transform(values, cells.begin(), view_of);
      for (const size_t column : absent) cells[column].reset();
    }
    sink(row, cells);
  }
}

// Other threads read the next batches of files while this one's rows are written. A small file
// takes longer to read than to write, so one would not keep up.
void FileRows::read_rows(uint64_t first, uint64_t end,
                         const std::function<void(const SparseRow&)>& sink) const {
  constexpr size_t kBatchesAhead = 3;
  constexpr uint64_t kBatchRows = 512;
  constexpr uint64_t kBatchBytes = 2 << 20;
  constexpr uint64_t kTooLargeToReadAhead = 16 << 20;
  const auto start_batch = [&] {
    const uint64_t from = first;
    uint64_t bytes = 0;
    while (first < end && first - from < kBatchRows && bytes < kBatchBytes)
      bytes += bytes_of(first++);
    const auto policy = bytes < kTooLargeToReadAhead ? std::launch::async | std::launch::deferred
                                                     : std::launch::deferred;
    const auto batch = std::span(rows_).subspan(from, first - from);
    return std::async(policy,
                      InterruptScope::inherited([this, batch] { return read_batch(batch); }));
  };
  std::queue<std::future<std::vector<SparseRow>>> coming;
  const auto read_ahead = [&] {
    while (first < end && coming.size() < kBatchesAhead) coming.push(start_batch());
  };
  for (read_ahead(); !coming.empty();) {
    const std::vector<SparseRow> rows = coming.front().get();
    coming.pop();
    check_interrupt();
    read_ahead();
    for (const SparseRow& row : rows) sink(row);
  }
}

}  // namespace shardfs
