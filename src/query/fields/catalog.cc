#include "query/fields/catalog.h"

#include <algorithm>
#include <utility>

#include "base/context/context.h"
#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "dataset/wrappers/wrapper.h"
#include "query/fields/computed_field.h"
#include "query/fields/field_probes.h"

namespace shardfs {
namespace {

constexpr uint64_t kBaseBudget = 64 << 20;
constexpr uint64_t kBudgetPerSample = 48;
// More than any one request uses together.
constexpr size_t kAlwaysKept = 8;
// Once this part of a set's values is wanted, it pays to work out all.
constexpr uint64_t kShareWorthAll = 8;

struct PathFacts {
  bool is_there = false;
  static uint64_t weight() { return 0; }
};

uint64_t default_budget(const Dataset& set) {
  return std::min(kBaseBudget + kBudgetPerSample * set.size(),
                  set.context().memory().share(MemoryUse::kViews));
}

}  // namespace

Catalog::Catalog(const DatasetPtr& set, std::optional<uint64_t> cache_size, Progress progress)
    : Catalog(set,
              std::make_shared<Cache>(cache_size.value_or(default_budget(*set)), kAlwaysKept)) {
  progress_ = std::move(progress);
}

Catalog::Catalog(const DatasetPtr& set, std::optional<uint64_t> cache_size,
                 std::shared_ptr<const Catalog> stored, std::vector<ChangedSample> changes)
    : Catalog(set, cache_size) {
  unchanged_ = std::move(stored);
  changes_ = std::move(changes);
  paths_ = unchanged_->paths_;
}

Catalog::Catalog(DatasetPtr set, std::shared_ptr<Cache> cache)
    : set_(std::move(set)),
      stored_columns_(set_->schema().columns.size()),
      cache_(std::move(cache)) {
  const Schema& schema = set_->schema();
  for (const Column& each : schema.columns) columns_.emplace(each.name, columns_.size());
  for (const ComputedField& each : ComputedField::all_of(*set_)) {
    const size_t position = each.position(schema);
    const Computed& added = computed_[position] = {each, each.column(schema)};
    columns_.emplace(added.column.name, position);
  }
}

const Catalog::Computed& Catalog::entry(size_t position) const {
  const size_t first_path = ComputedField::end_position(set_->schema());
  if (position < first_path) return computed_.at(position);
  const std::lock_guard lock(paths_->mutex);
  return paths_->fields.at(position - first_path);
}

Catalog::FieldUse& Catalog::use_of(size_t column) const {
  const std::lock_guard lock(uses_->mutex);
  return uses_->by_column[column];
}

std::shared_ptr<const Catalog> Catalog::at_commit(uint64_t commit) const {
  auto past = std::make_shared<Catalog>(Catalog(set_->at_commit(commit), cache_));
  past->progress_ = progress_;
  past->commit_ = commit;
  past->paths_ = paths_;
  past->path_ = past->shape_ = fmt::format("@commit={}", commit);
  past->current_ = current_;
  return past;
}

std::shared_ptr<const Catalog> Catalog::reshaped(std::shared_ptr<const Catalog> from,
                                                 std::shared_ptr<const Wrapper> set,
                                                 std::string path) {
  const Wrapper* wrapper = set.get();
  auto made = std::shared_ptr<Catalog>(new Catalog(std::move(set), from->cache_));
  made->progress_ = from->progress_;
  made->commit_ = from->commit_;
  made->paths_ = from->paths_;
  made->shape_ = join_path(from->shape_, path.substr(path.rfind('/') + 1));
  made->path_ = std::move(path);
  made->reshaped_from_ = std::move(from);
  made->reshaped_set_ = wrapper;
  return made;
}

std::pair<const Catalog*, size_t> Catalog::source_of(size_t column) const {
  const ComputedField* field = computed(column);
  if (!reshaped_from_ || (field != nullptr && (field->is_of_sample() || !field->path.empty())))
    return {this, column};
  const size_t stored = field != nullptr ? field->source : column;
  const auto before = reshaped_set_->base_column(stored);
  if (!before || reshaped_set_->may_change(stored)) return {this, column};
  if (field == nullptr) return reshaped_from_->source_of(*before);
  return reshaped_from_->source_of(
      ComputedField{*before, field->measure}.position(reshaped_from_->set().schema()));
}

bool Catalog::is_costly(size_t column) const {
  if (!reshaped_from_) return false;
  const auto [source, there] = source_of(column);
  return source->reshaped_from_ && source->reshaped_set_->is_costly(there);
}

std::optional<size_t> Catalog::find_column(std::string_view name) const {
  const auto found = columns_.find(name);
  if (found == columns_.end()) return std::nullopt;
  return found->second;
}

std::optional<size_t> Catalog::find_field(std::string_view name, Typing typing) const {
  const auto path = find_path(name, typing);
  return path ? path : find_column(name);
}

std::optional<size_t> Catalog::find_path(std::string_view name, Typing typing) const {
  constexpr size_t kMostPaths = 4096;
  if (unchanged_) return unchanged_->find_path(name, typing);
  const size_t dot = name.find('.');
  const auto source =
      dot == std::string_view::npos ? std::nullopt : find_column(name.substr(0, dot));
  if (!source || column(*source).is_number()) return std::nullopt;
  // A key such as `size` hides the measure, but files are not read to look for one.
  const bool is_measure = find_column(name).has_value();
  if (is_measure && column(*source).type == Type::kBytes && column(*source).name != "json")
    return std::nullopt;

  ComputedField field{*source, Measure::kJsonScalar};
  for (const std::string_view step : split(name.substr(dot + 1), '.'))
    field.path.emplace_back(step);
  const PathFacts facts = *cached<PathFacts>("path " + std::string(name), [&] {
    return PathFacts{has_json_path(*this, field, is_measure)};
  });
  if (!facts.is_there) return std::nullopt;
  const std::tuple key(std::string(name), typing, shape_);
  std::unique_lock lock(paths_->mutex);
  if (!paths_->numbers.contains(key) && typing == Typing::kOneType) {
    lock.unlock();
    field.json_type = type_at_json_path(*this, field);
    lock.lock();
  }
  if (!paths_->numbers.contains(key)) {
    if (paths_->fields.size() == kMostPaths)
      refuse("more than the limit of {} paths into JSON were named", kMostPaths);
    paths_->numbers[key] = paths_->fields.size();
    paths_->fields.push_back({field, field.column(set_->schema())});
  }
  return ComputedField::end_position(set_->schema()) + paths_->numbers[key];
}

size_t Catalog::require_column(std::string_view name, Typing typing) const {
  if (const auto found = find_field(name, typing)) return *found;
  const std::string_view stem = name.substr(0, name.find('.'));
  const auto source = set_->schema().find(stem);
  if (!source && (stem != kSampleKey || stem == name))
    return shardfs::require_column(set_->schema(), name);
  std::vector<std::string> names;
  for (const ComputedField& each : ComputedField::all_of(*set_)) {
    if (each.is_of_sample() ? stem == kSampleKey : each.source == source)
      names.push_back(each.column(set_->schema()).name);
  }
  if (names.empty()) {
    refuse("no column {}; {} is {}, and a number has no computed fields", quote(name), stem,
           describe(column(source.value())));
  }
  const bool may_be_json = source && !column(*source).is_number();
  refuse("no column {}; there are {}{}", quote(name), join(names, ", "),
         may_be_json ? ", and no sample has JSON with a number, text or boolean at that path" : "");
}

bool Catalog::is_indexed(size_t column) const {
  return std::ranges::count(set_->schema().index, this->column(column).name) > 0;
}

std::shared_ptr<const CodedColumn> Catalog::field(size_t column) const {
  Scanned scanned = scan(column);
  return {std::move(scanned.pass), scanned.field};
}

std::shared_ptr<const CodedColumn> Catalog::field_of(size_t column,
                                                     const Selection& members) const {
  Scanned scanned = scan(column);
  if (!scanned.pass->met_damage) return {std::move(scanned.pass), scanned.field};
  const auto reader = cursor();
  for (const auto [sample, copy] : members) {
    if (scanned.field->code(sample) != CodedColumn::kNoCode) continue;
    try {
      if (reader->has(sample, column)) reader->single_value(sample, column);
    } catch (const DataError& error) {
      fail_at_damaged_value(error, this->column(column).name);
    }
  }
  return {std::move(scanned.pass), scanned.field};
}

bool Catalog::has_field(size_t column) const {
  if (const auto [source, there] = source_of(column); source != this)
    return source->has_field(there);
  if (use_of(column).was_scanned) return true;
  if (unchanged_) return is_computed(column) && unchanged_->has_field(column);
  const auto kept = kept_fields(column);
  return kept && kept->exists();
}

bool Catalog::is_worth_coding(size_t column, uint64_t samples, bool needs_codes) const {
  constexpr uint64_t kPassesWorthCoding = 3;
  const ComputedField* field = computed(column);
  if (field != nullptr && field->measure == Measure::kJsonScalar && !field->json_type) return false;
  if (has_field(column)) return true;
  const uint64_t wanted = use_of(column).samples_wanted += samples;
  // Coding is a small part of working a field out, or of reading whole rows for it. It is most of
  // the work where a column lies by itself, and has statistics.
  const bool is_cheap = field != nullptr ? field->is_of_sample() : set_->prefers_batches();
  if (is_cheap && !needs_codes ? wanted <= kPassesWorthCoding * set_->size()
                               : wanted < set_->size() / kShareWorthAll) {
    return false;
  }
  if (this->column(column).type != Type::kString) return true;
  return !cached<TextProbe>("probe " + std::to_string(column), [&] {
            return probe_text(*this, column, RisingSamples(0, set_->size()));
          })->is_bulky;
}

FieldReading Catalog::reading(size_t column, const RisingSamples& samples,
                              const Progress& progress) const {
  if (const ComputedField* field = computed(column)) return {*set_, *field, samples, progress};
  return {*set_, column, samples, progress};
}

Catalog::Scanned Catalog::scan_if_due(size_t column) const {
  // A page of the gallery stays below this, and so costs the same in a set of any size.
  constexpr uint64_t kFewSamples = 256;
  FieldUse& use = use_of(column);
  const uint64_t wanted = ++use.samples_wanted;
  const bool is_due = use.was_scanned || (wanted == kFewSamples && has_field(column)) ||
                      wanted > kFewSamples + set_->size() / kShareWorthAll;
  return is_due ? scan(column) : Scanned{};
}

std::vector<size_t> Catalog::pass_of(size_t column) const {
  const ComputedField* field = computed(column);
  if (field == nullptr || !field->measures_file(set_->schema())) return {column};
  std::vector<size_t> positions;
  for (const ComputedField& each : field->siblings())
    positions.push_back(each.position(set_->schema()));
  return positions;
}

Catalog::Scanned Catalog::scan(size_t column) const {
  if (const auto [source, there] = source_of(column); source != this) return source->scan(there);
  const std::vector<size_t> together = pass_of(column);
  auto pass = cached<ScannedFields>("field " + std::to_string(together[0]),
                                    [&] { return read_pass(column); });
  const CodedColumn* own = &pass->fields[std::ranges::find(together, column) - together.begin()];
  for (const size_t each : together) use_of(each).was_scanned = !own->is_long_text();
  return {std::move(pass), own};
}

ScannedFields Catalog::read_pass(size_t column) const {
  const ComputedField* field = computed(column);
  if (field != nullptr && unchanged_)
    return rescan_computed(*set_, *field, *unchanged_->scan(column).pass, changes_);
  const auto kept = kept_fields(column);
  if (auto fields = kept ? kept->load() : std::nullopt) return {std::move(*fields)};
  ScannedFields scanned = field != nullptr
                              ? scan_computed(*set_, *field, progress_, known_fields(column))
                              : scan_stored(*set_, column, progress_);
  // Each mount is to report the damage, and to see it mended.
  if (kept && !scanned.met_damage && !scanned.fields[0].is_long_text()) kept->save(scanned.fields);
  return scanned;
}

std::optional<KnownFields> Catalog::known_fields(size_t column) const try {
  const Lineage* stored = commit_ ? nullptr : lineage_of(*set_);
  const auto kept = kept_fields(column);
  const ComputedField* field = computed(column);
  if (stored == nullptr || !kept || field == nullptr || !field->path.empty()) return std::nullopt;
  const Column& source = set_->schema().columns[field->source];
  if (auto earlier = kept->load_earlier()) {
    return KnownFields{set_->at_commit(earlier->first), std::move(earlier->second),
                       stored->names_changed_in(source, earlier->first)};
  }
  const DatasetPtr base = stored->base();
  if (!base) return std::nullopt;
  const Catalog of_base(base, cache_);
  const auto there = of_base.find_column(this->column(column).name);
  const auto kept_there =
      there && of_base.is_computed(*there) ? of_base.kept_fields(*there) : std::nullopt;
  auto fields = kept_there ? kept_there->load() : std::nullopt;
  if (!fields) return std::nullopt;
  return KnownFields{base, std::move(*fields), stored->names_changed_in(source, 0)};
} catch (const DataError&) {
  return std::nullopt;  // With a damaged history, the files still tell.
}

std::optional<KeptFields> Catalog::kept_fields(size_t column) const {
  constexpr uint64_t kFewestFiles = 64;
  constexpr uint64_t kFewestValues = 10'000;
  if (reshaped_from_) return std::nullopt;  // They would take the place of the set's own.
  if (set_->size() < (is_computed(column) ? kFewestFiles : kFewestValues)) return std::nullopt;
  const ComputedField* field = computed(column);
  if (field != nullptr && field->is_of_sample()) return std::nullopt;
  std::vector<Column> fields;
  for (const size_t each : pass_of(column)) fields.push_back(this->column(each));
  if (field != nullptr && !field->path.empty()) fields[0].name += " in JSON";
  return KeptFields(*current_, commit_, std::move(fields));
}

void fail_at_damaged_value(const Error& damage, std::string_view column) {
  reword(
      damage,
      "{}; so nothing can go by {}. Put the step @intact first to leave out the damaged samples, "
      "which `shardfs check` names",
      damage.what(), column);
}

DamageSink failing_for(const Column& column) {
  return [&column](const Error& damage) { fail_at_damaged_value(damage, column.name); };
}

}  // namespace shardfs
