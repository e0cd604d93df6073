#include "ingest/plan.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "dataset/npy.h"
#include "dataset/roles.h"
#include "dataset/schema.h"
#include "formats/stored/pages.h"
#include "ingest/classes/class_numbers.h"
#include "ingest/folders/file_kind.h"
#include "ingest/tables/plan/table_scan.h"
#include "store/folder/folder_store.h"

namespace shardfs {
namespace {

// Rejects the tables if their rows would give a class of the set a second label, or the reverse.
void hold_against_classes(const Dataset& set, const Contents& contents, TablePlan& tables) {
  if (tables.rows->size() == 0 || !has_labelled_classes(set.schema())) return;
  const ClassColumns columns(set.schema());
  ClassCensus added;
  tables.rows->read_cells(0, tables.rows->size(), [&](uint64_t /*row*/, const auto& cells) {
    if (!cells[*columns.name] || !cells[*columns.label]) return;
    added.add(columns.key_of([&](size_t column) { return cells[column].value_or(""); }));
  });
  const std::string conflict = label_conflict(ClassCensus::of(set), added);
  if (conflict.empty()) return;
  for (const TableFiles& table : contents.tables) tables.rejected.push_back({table.path, conflict});
  tables.rows = std::make_unique<JoinedRows>();
}

class ColumnGuess {
 public:
  void observe(const Listing& listing, const SamplePart& part) {
    // Only samples that are in a split folder bring the column about.
    is_used_ |= !part.is_optional || part.column != "split" || !part.field.text.empty();
    if (part.source == PartSource::kField || part.source == PartSource::kDefault)
      return observe(part.field);
    if (part.source == PartSource::kClassLabel) return;
    const StagedFile& file = listing.files[part.file];
    const bool is_typed = part.source == PartSource::kColumnFile && file.size <= kMaxPageSize;
    if (is_typed && equal_ignoring_case(extension_of(file.path), ".npy")) {
      observe(decode_npy(listing.read(part.file)));
    } else if (is_typed && equal_ignoring_case(extension_of(file.path), ".txt")) {
      observe(scalar_field(listing.read(part.file)));
    } else {
      has_bytes_ = true;
    }
  }

  bool is_used() const { return is_used_; }
  bool survives_index() const {
    return !fields_ || (fields_->survives_index() && !are_documents(text_bytes_, field_count_));
  }

  Column column(const std::string& name) const {
    if (has_bytes_) return {name, Type::kBytes};
    if (array_) return {name, array_->type, array_->shape};
    return fields_ ? fields_->column(name) : Column{name, Type::kInt32};
  }

 private:
  void observe(const TableField& field) {
    if (!fields_) fields_.emplace();
    fields_->observe(field);
    text_bytes_ += field.text.size();
    ++field_count_;
  }

  void observe(const NpyArray& array) {
    const Column seen{"", array.type, array.shape.empty() ? std::vector<int64_t>{1} : array.shape};
    if (!array_) array_ = seen;
    if (array_->type != seen.type) {
      array_->type = array_->is_integer() && seen.is_integer() ? Type::kInt64 : Type::kFloat64;
    }
    std::vector<int64_t>& shape = array_->shape;
    for (size_t axis = 0; shape.size() == seen.shape.size() && axis < shape.size(); ++axis) {
      const bool varies = shape[axis] != seen.shape[axis] || shape[axis] == 0;
      if (varies && std::ranges::count(shape, -1) == 0) shape[axis] = -1;
    }
    std::ranges::replace(shape, int64_t{0}, int64_t{1});  // A second empty axis fits no column.
  }

  bool is_used_ = false;
  bool has_bytes_ = false;
  std::optional<Column> array_;
  std::optional<TypeGuess> fields_;
  uint64_t text_bytes_ = 0;
  uint64_t field_count_ = 0;
};

// The samples that have the same columns.
struct SampleKind {
  uint64_t samples = 0;
  size_t given_columns = 0;
  PartSource source = PartSource::kDroppedFile;  // Of the first column.
  std::set<std::string> members;                 // Of a pair.
  std::vector<std::string> order;
  std::map<std::string, ColumnGuess> columns;
};

// Where values may be absent, plain files are of one kind, whatever their columns.
void add_to_kind(const Listing& listing, const SampleParts& parts, bool allows_absent,
                 std::map<std::string, SampleKind>& kinds) {
  std::vector<std::string> given;
  std::set<std::string> members;
  for (const SamplePart& part : parts) {
    if (!part.is_optional || part.source == PartSource::kDefault) given.push_back(part.column);
    if (part.source == PartSource::kBytesFile) members.insert(part.column);
  }
  std::ranges::sort(given);
  if (allows_absent && parts[0].source == PartSource::kDroppedFile) given.clear();
  SampleKind& kind =
      kinds[(parts[0].source == PartSource::kColumnFile ? "@" : "") + join(given, "/")];
  kind.given_columns = given.size();
  kind.source = parts[0].source;
  kind.members = std::move(members);
  for (const SamplePart& part : parts) {
    const auto [guess, is_new] = kind.columns.try_emplace(part.column);
    if (is_new) kind.order.push_back(part.column);
    guess->second.observe(listing, part);
  }
  ++kind.samples;
}

// Pairs may lack members, so the fullest kind has the columns, unless it is too rare to be meant.
const SampleKind& fullest_pairs(const SampleKind& commonest,
                                const std::map<std::string, SampleKind>& kinds) {
  constexpr uint64_t kRarest = 20;
  const SampleKind* fullest = &commonest;
  for (const auto& [key, kind] : kinds) {
    const bool is_meant = commonest.members.size() == 1
                              ? kind.members.size() == 2 || kind.samples > 1
                              : kind.samples * kRarest >= commonest.samples;
    if (!is_meant || commonest.members.empty() || kind.members == commonest.members ||
        !std::ranges::includes(kind.members, commonest.members))
      continue;
    if (std::pair(kind.members.size(), kind.samples) >
        std::pair(fullest->members.size(), fullest->samples))
      fullest = &kind;
  }
  return *fullest;
}

// A new set's schema for the samples that are not left out; empty if there are none. Where they
// differ in their columns, it follows one kind, and the others will not fit.
Schema infer_schema(const Listing& listing, const Contents& contents, bool allows_absent) {
  std::map<std::string, SampleKind> kinds;
  for (size_t sample = 0; sample < contents.samples.size(); ++sample) {
    check_interrupt();
    const FileSpan files = contents.samples[sample];
    if (contents.left_out.contains(listing.path(files[0]))) continue;
    // Making its row reports a fault.
    refusal_of([&] { add_to_kind(listing, contents.parts_of(files), allows_absent, kinds); });
  }
  std::erase_if(kinds, [](const auto& kind) { return kind.second.samples == 0; });
  if (kinds.empty()) return {};

  // A stray file must not decide a pair's columns, and a file that metadata forgot must not cost
  // the others theirs.
  const SampleKind& leading =
      std::ranges::max_element(kinds, {}, [&](const auto& entry) {
        const SampleKind& kind = entry.second;
        const bool is_plain = kind.source == PartSource::kDroppedFile;
        return std::tuple(kind.source == PartSource::kColumnFile, is_plain ? kind.given_columns : 0,
                          kind.samples, kind.given_columns);
      })->second;
  const SampleKind& chosen = fullest_pairs(leading, kinds);
  Schema schema;
  std::vector<std::string> candidates;
  for (const std::string& name : chosen.order) {
    const ColumnGuess& guess = chosen.columns.at(name);
    if (!guess.is_used()) continue;
    schema.columns.push_back(guess.column(name));
    if (guess.survives_index() && !name.ends_with("_file_name")) candidates.push_back(name);
  }
  schema.index = indexable(schema, candidates);
  return schema;
}

}  // namespace

uint64_t page_limit(const StoredSet& set, const ShardLayout& layout) {
  return set.page_size().value_or(layout.page_size.value_or(kMaxPageSize));
}

Plan::Plan(const PlanJob& job) : listing(job.listing), contents(job.contents) {
  const Settings& settings = job.settings;
  const uint64_t page_size = page_limit(job.set, settings.layout);
  // Tables go first: a table says more about the columns wanted than a stray file beside it does.
  const auto open = [this](const std::string& path) { return listing.open(*listing.find(path)); };
  tables = plan_tables({contents.tables, open, job.set, contents.schema, page_size, settings.table,
                        job.progress, settings.defaults, is_folder_of_shards(job.set)});
  if (!settings.texts.contains("classes")) hold_against_classes(job.samples, contents, tables);
  schema = tables.schema ? *tables.schema : infer_schema(listing, contents, settings.is_in_place);
  if (!schema.columns.empty() && !job.set.exists()) {
    std::vector<std::string> roles;
    for (const auto& [role, column] : settings.table.roles) roles.push_back(role);
    if (!tables.schema) schema.description = describe_plain_columns(schema, roles);
    if (settings.index) schema.index = *settings.index;
    in_context(job.set.name().path(), [&] { validate_new_schema(schema); });
  }
  files.emplace(job, schema, page_size);
  const uint64_t before_tables = files->rows_before(kTablesFolder);
  rows.add(*files, 0, before_tables);
  rows.add(*tables.rows, 0, tables.rows->size());
  rows.add(*files, before_tables, files->size());
  // A table without rows still gives a schema to start an empty set with.
  lacks_set = !job.set.exists() && rows.size() == 0 && !(tables.schema && left_out().empty());
}

Reasons Plan::left_out() const {
  Reasons reasons = files->left_out();
  for (const auto& [path, reason] : tables.rejected)
    leave_out_table(*std::ranges::find(contents.tables, path, &TableFiles::path), reason, reasons);
  const auto is_out = [&](uint32_t file) { return reasons.contains(listing.path(file)); };
  for (const auto& [file, described, unspent] : contents.annotations) {
    if (const auto out = std::ranges::find_if(described, is_out); out != described.end()) {
      reasons.emplace(listing.path(file),
                      fmt::format("it names {}, which is left out", listing.path(*out)));
    }
    if (!unspent.empty()) reasons.emplace(listing.path(file), unspent);
  }
  for (uint32_t file = 0; lacks_set && file < listing.files.size(); ++file)
    reasons.emplace(listing.path(file), "no sample is ready to start the set with");
  return reasons;
}

}  // namespace shardfs
