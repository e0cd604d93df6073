#include "ingest/folder_set.h"

#include <algorithm>
#include <optional>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "dataset/sample_names.h"
#include "formats/resolve/file_roles.h"
#include "ingest/folders/file_kind.h"
#include "ingest/layouts/detection/image_finder.h"
#include "ingest/plan.h"
#include "ingest/setting_table.h"
#include "store/set_files.h"

namespace shardfs {
namespace {

// Those of a command's settings that say how a folder is read.
Settings folder_settings(const OpenOptions& options, const Dataset& no_set) {
  SettingTexts texts = options.settings;
  std::erase_if(texts, [](const auto& text) {
    return find_setting(text.first, kForOpening) == nullptr ||
           (text.first == "classes" && text.second == kMergeClasses);
  });
  Settings settings = settings_for(no_set, parse_settings(texts));
  settings.is_in_place = true;
  settings.is_recorded = options.has_recorded_settings;
  return settings;
}

// It keeps no values. A sample's are made from its paths and metadata whenever they are read.
class FolderSet final : public FormatSet {
 public:
  FolderSet(Listing listing, const OpenRequest& request)
      : FormatSet(*request.context),
        path_(request.path),
        archives_(request.shards),
        listing_(std::move(listing)),
        no_set_(empty_stored_set(SetName::split(path_, context()))),
        settings_(folder_settings(request, *no_set_)),
        contents_(in_context(path_, [&] { return classify(listing_, *no_set_, settings_); })),
        plan_({listing_, contents_, *no_set_, *no_set_, settings_, request.progress}),
        before_tables_(plan_.files->rows_before(kTablesFolder)) {
    account_for_files();
    const std::vector<Column>& columns = plan_.schema.columns;
    if (settings_.published_layout.empty() && settings_.pairing == Pairing::kNone &&
        std::ranges::count(columns, Type::kBytes, &Column::type) == 1) {
      const auto bytes = std::ranges::find(columns, Type::kBytes, &Column::type);
      if (bytes->name == "data") sole_bytes_column_ = bytes - columns.begin();
    }
    const RowSource& tables = *plan_.tables.rows;
    tables.read(0, tables.size(), [&](const Row& row) { table_rows_.push_back(row); });
  }

  std::string path() const override { return path_; }
  std::string format() const override { return archives_.empty() ? "folder" : "zip"; }
  std::vector<ShardFacts> shard_facts() const override;
  std::vector<std::string> warnings() const override { return warnings_; }
  const Schema& schema() const override { return plan_.schema; }
  uint64_t size() const override { return plan_.rows.size(); }
  timespec modified(uint64_t sample) const override {
    const FileSpan files = files_of(sample);
    return time_from_nanoseconds(files.empty() ? newest_ : listing_.files[files[0]].modified);
  }
  std::unique_ptr<Cursor> cursor() const override;
  std::function<void()> will_read(std::span<const Cell> cells) const override;

  const Listing& listing() const { return listing_; }
  const FileRows& file_rows() const { return *plan_.files; }
  // It is empty for a table's row.
  FileSpan files_of(uint64_t sample) const {
    if (sample < before_tables_) return file_rows().files_of(sample);
    if (sample < before_tables_ + table_rows_.size()) return {};
    return file_rows().files_of(sample - table_rows_.size());
  }
  SampleParts parts_of(uint64_t sample) const;
  // The file that is the value, where that is known without making the sample's other values.
  std::optional<uint32_t> sole_file(uint64_t sample, size_t column) const {
    if (column != sole_bytes_column_ || sample >= size()) return std::nullopt;
    const FileSpan files = files_of(sample);
    if (files.size() != 1 || listing_.path(files[0]).starts_with(kSamplesFolder))
      return std::nullopt;
    return files[0];
  }

 private:
  void account_for_files();

  std::string path_;
  std::vector<ShardBytes> archives_;
  Listing listing_;
  StoredSetPtr no_set_;
  Settings settings_;
  Contents contents_;
  Plan plan_;
  uint64_t before_tables_;
  std::vector<Row> table_rows_;
  std::vector<std::string> warnings_;
  std::optional<size_t>
      sole_bytes_column_;  // Only a set of plain files that are not paired has it.
  uint64_t bytes_ = 0;
  int64_t newest_ = 0;
};

void FolderSet::account_for_files() {
  // Samples that lie in folders leave the top to files that describe them.
  const bool are_in_folders = size() > 0 && !files_of(0).empty() &&
                              parent_of(listing_.path(files_of(0)[0])) != listing_.top();
  const auto role_of = [&](const std::string& file) -> std::string_view {
    const bool is_stray = contents_.strays.contains(file);
    if (is_stray && !known_role(file).empty()) return known_role(file);
    if (is_paperwork(file)) return "document";
    const bool is_above = are_in_folders && parent_of(file) == listing_.top();
    return is_stray && is_above && is_note_name(file) ? "note or script" : "";
  };
  Provenance chosen;
  const auto leave = [&](const std::string& file, std::string_view why) {
    chosen.leave(join_path(path_, file), why);
  };
  for (const std::string& file : listing_.ignored) leave(file, "hidden or temporary");
  for (const std::string& file : contents_.passed_over) {
    const bool is_wanted = settings_.only.empty() || matches_any(file, settings_.only);
    const bool is_unread =
        settings_.metadata == "" && settings_.published_layout.empty() && is_table_name(file);
    leave(file, !is_wanted  ? "not matched by `only`"
                : is_unread ? "not read, by `metadata=none`"
                            : "not used by the layout");
  }
  Reasons unfit;
  for (const auto& [file, reason] : plan_.left_out()) {
    const std::string_view role = role_of(file);
    if (role.empty()) unfit.emplace(file, reason);
    leave(file, role.empty() ? "skipped by `left_out`" : role);
  }
  set_provenance(std::move(chosen));
  if (!unfit.empty() && (size() == 0 || !settings_.skips_left_out)) {
    // An image of a layout often only waits for the annotation file that has the fault.
    auto named = std::ranges::find_if(unfit, [&](const auto& file) {
      return settings_.published_layout.empty() || !is_image_name(file.first);
    });
    if (named == unfit.end()) named = unfit.begin();
    refuse("{}: {}{}: {}{}", path_, named->first,
           unfit.size() > 1 ? fmt::format(" and {} more", unfit.size() - 1) : "", named->second,
           size() > 0 ? "; left_out=skip opens the set without what does not fit" : "");
  }
  if (size() == 0) refuse("{}: no set is there, and none of its files is a sample", path_);

  warnings_ = contents_.notes;
  std::ranges::copy(plan_.tables.notes, std::back_inserter(warnings_));
  for (const auto& [column, samples] : file_rows().absent_values()) {
    warnings_.push_back(fmt::format("{} is absent in {}", schema().columns[column].name,
                                    count_of(samples, "sample")));
  }
  for (std::string& warning : warnings_) warning = fmt::format("{}: {}", path_, warning);
  for (const StagedFile& file : listing_.files) {
    bytes_ += file.size;
    newest_ = std::max(newest_, file.modified);
  }
}

std::vector<ShardFacts> FolderSet::shard_facts() const {
  std::vector<ShardFacts> facts;
  for (const ShardBytes& archive : archives_) {
    const ByteSource::Status status = archive->status();
    facts.push_back({archive->path(), 0, status.size, status.stored_size, status.modified});
    facts.back().version = status.version;
  }
  if (facts.empty()) facts.push_back({path_, 0, bytes_, bytes_, time_from_nanoseconds(newest_)});
  facts[0].samples = size();
  return facts;
}

std::function<void()> FolderSet::will_read(std::span<const Cell> cells) const {
  std::vector<uint32_t> wanted;
  for (const Cell cell : cells) {
    if (!schema().columns[cell.column].is_blob()) continue;
    const FileSpan files = files_of(cell.sample);
    if (!files.empty() && (wanted.empty() || wanted.back() != files.back()))
      wanted.insert(wanted.end(), files.begin(), files.end());
  }
  return listing_.will_read(wanted);
}

SampleParts FolderSet::parts_of(uint64_t sample) const {
  require_position(*this, sample);
  if (const FileSpan files = files_of(sample); !files.empty()) return contents_.parts_of(files);
  SampleParts parts;
  for (const Value& value : table_rows_[sample - before_tables_]) {
    parts.push_back({.column = schema().columns[parts.size()].name,
                     .source = PartSource::kValue,
                     .value = value});
  }
  return parts;
}

class FolderCursor final : public Cursor {
 public:
  explicit FolderCursor(const FolderSet& folder)
      : Cursor(folder, !folder.file_rows().absent_values().empty()),
        folder_(folder),
        listing_(folder.listing()) {}

  ValueView value(uint64_t sample, size_t column) override {
    if (const auto file = file_of(sample, column)) {
      buffer_ = reading(*file, [&] { return listing_.read(*file); });
      return buffer_;
    }
    if (!values_[column]) {
      const SamplePart* part = located_[column];
      if (part == nullptr) refuse("{}: sample {:08} has no such value", folder_.path(), sample);
      const bool has_own_file = part->source == PartSource::kColumnFile;
      const FileSpan files = folder_.files_of(sample);
      values_[column] = reading(has_own_file || files.empty() ? part->file : files[0], [&] {
        return folder_.file_rows().maker().value_of(*part, set().schema().columns[column]);
      });
    }
    return view_of(*values_[column]);
  }

  uint64_t stored_size(uint64_t sample, size_t column) override {
    const auto file = file_of(sample, column);
    return file ? listing_.files[*file].size : bytes_of(sample, column).size();
  }

  std::string_view read_bytes(uint64_t sample, size_t column, uint64_t offset,
                              uint64_t length) override {
    const uint64_t size = stored_size(sample, column);
    offset = std::min(offset, size);
    length = std::min(length, size - offset);
    const auto file = file_of(sample, column);
    if (!file || length == size) return bytes_of(sample, column).substr(offset, length);
    reading(*file, [&] { read_range(*file, offset, length); });
    return buffer_;
  }

  std::string_view peek(uint64_t sample, size_t column, uint64_t length) override {
    const auto file = file_of(sample, column);
    if (!file) return read_bytes(sample, column, 0, length);
    return buffer_ = reading(*file, [&] { return listing_.read_start(*file, length); });
  }

  void verify(uint64_t sample) override {
    constexpr uint64_t kPiece = 4 << 20;
    for (size_t column = 0; column < set().schema().columns.size(); ++column) {
      if (!has(sample, column)) continue;
      if (!file_of(sample, column)) {
        value(sample, column);
        continue;
      }
      for (uint64_t at = 0; read_bytes(sample, column, at, kPiece).size() == kPiece; at += kPiece)
        check_interrupt();
    }
  }

  uint64_t sample_size(uint64_t sample) override {
    move_to(sample);
    uint64_t size = 0;
    for (const SamplePart& part : parts_) {
      const auto* text = std::get_if<std::string>(&part.value);
      // An element of a list may take two characters as text, and eight bytes as a number.
      size += sizeof(int64_t) + part.field.text.size() * (part.field.shape.empty() ? 1 : 4);
      if (text != nullptr) size += text->size();
      if (part.source == PartSource::kLateText) size += std::get<int64_t>(part.value);
      if (part.is_file()) size += listing_.files[part.file].size;
    }
    return size;
  }

 private:
  bool is_present(uint64_t sample, size_t column) override {
    if (folder_.sole_file(sample, column)) return true;
    move_to(sample);
    return located_[column] != nullptr;
  }

  void move_to(uint64_t sample) {
    if (sample_ == sample) return;
    sample_.reset();
    parts_ = folder_.parts_of(sample);
    located_ = folder_.file_rows().maker().locate(parts_);
    values_.assign(located_.size(), std::nullopt);
    sample_ = sample;
  }

  // The file whose bytes are the value, if there is one.
  std::optional<uint32_t> file_of(uint64_t sample, size_t column) {
    if (const auto file = folder_.sole_file(sample, column)) return file;
    move_to(sample);
    const SamplePart* part = located_[column];
    if (part == nullptr || !part->is_file() || set().schema().columns[column].type != Type::kBytes)
      return std::nullopt;
    return part->file;
  }

  std::string_view bytes_of(uint64_t sample, size_t column) {
    return std::get<std::string_view>(value(sample, column));
  }

  // A file that is gone or has changed is a damaged value, and no fault of the request.
  template <typename Read>
  auto reading(uint32_t file, const Read& read) -> decltype(read()) {
    try {
      return read();
    } catch (const DataError& error) {
      damaged("{}: {}: {}", folder_.path(), listing_.path(file), error.what());
    }
  }

  void read_range(uint32_t file, uint64_t offset, uint64_t length) {
    if (!open_ || open_file_ != file) {
      open_ = listing_.open(file);
      open_file_ = file;
    }
    buffer_ = open_->read(offset, length);
  }

  const FolderSet& folder_;
  const Listing& listing_;
  std::optional<uint64_t> sample_;
  SampleParts parts_;
  std::vector<const SamplePart*> located_;    // By column.
  std::vector<std::optional<Value>> values_;  // Those that were asked for, less the files' bytes.
  std::string buffer_;
  ShardBytes open_;  // The file that was last read in part.
  uint32_t open_file_ = 0;
};

std::unique_ptr<Cursor> FolderSet::cursor() const { return std::make_unique<FolderCursor>(*this); }

DatasetPtr open_folder(const OpenRequest& request) {
  return open_listing(scan_folder(request.path, *request.context, request.progress), request);
}

}  // namespace

const Format& folder_format() {
  static const Format format{.key = "folder",
                             .title = "a folder of files",
                             .recognises = nullptr,
                             .open = open_folder,
                             .takes_folders = true};
  return format;
}

DatasetPtr open_listing(Listing listing, const OpenRequest& request) {
  if (listing.files.empty()) fail(ENOENT, "{}: no set is there, and no files", request.path);
  return std::make_shared<FolderSet>(std::move(listing), request);
}

}  // namespace shardfs
