#include "ingest/file_rows.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "store/column_scan.h"
#include "store/row_reader.h"

namespace shardfs {
namespace {

std::set<std::string> classes_to_number(const FileRows::Job& job) {
  std::set<std::string> classes;
  for (size_t sample = 0; sample < job.drafts.size(); ++sample) {
    if (job.tree.is_held_back(job.drafts.first_file(sample))) continue;
    try {
      const Draft draft = job.drafts.draft(sample);
      const Part* label = draft.find("label");
      if (label != nullptr && label->kind == Part::Kind::kClassLabel) {
        classes.insert(label->field.text);
      }
    } catch (const Error&) {
      continue;  // Validation reports it.
    }
  }
  return classes;
}

// The samples of the set that have one of these values in a string column.
std::multimap<std::string, uint64_t> find_named(const ShardSet& set, size_t column,
                                                const std::unordered_set<std::string_view>& names) {
  std::multimap<std::string, uint64_t> found;
  RowReader reader(set);
  for (const uint64_t sample : samples_holding(set, column, names)) {
    found.emplace(std::get<std::string_view>(reader.value(sample, column)), sample);
  }
  return found;
}

std::unordered_set<std::string> paths_in_set(const ShardSet& set,
                                             const std::unordered_set<std::string_view>& paths) {
  std::unordered_set<std::string> found;
  for (size_t i = 0; i < set.schema().columns.size() && !paths.empty(); ++i) {
    const Column& column = set.schema().columns[i];
    if (column.type != Type::kString || !column.name.ends_with("file_name")) continue;
    for (const auto& [path, sample] : find_named(set, i, paths)) found.insert(path);
  }
  return found;
}

}  // namespace

FileRows::FileRows(const Job& job)
    : drafts_(job.drafts),
      classes_(job.set, classes_to_number(job)),
      maker_(job.tree, job.schema, classes_) {
  validate(job);
  drop_present(job);
  job.metadata.hold_back_unspent(job.tree, paths_in_set(job.set, job.metadata.absent()));
}

void FileRows::hold_back(const Job& job, size_t sample, const std::string& reason) const {
  for (const size_t file : drafts_.files_of(sample)) job.tree.hold_back(file, reason);
}

void FileRows::validate(const Job& job) {
  const bool packs = !job.set.exists() || job.set.shards().back()->file.header().packs_integers;
  const RawCodec raw_codec(job.schema);
  const BlobCodec blob_codec(job.schema, packs);
  std::string raw;
  std::string blob;
  for (size_t sample = 0; sample < drafts_.size(); ++sample) {
    if (job.progress && sample % 256 == 0) job.progress("checking", sample, drafts_.size());
    if (job.tree.is_held_back(drafts_.first_file(sample))) continue;
    try {
      uint64_t blob_size = kLengthSize;
      const Row row = maker_.outline(drafts_.draft(sample), blob_size);
      raw.assign(kLengthSize, '\0');
      raw_codec.encode(row, raw);
      blob.clear();
      blob_codec.encode(row, blob);
      blob_size += blob.size();
      const uint64_t larger = std::max<uint64_t>(raw.size(), blob_size);
      require_page_room(larger, job.page_size);
      largest_record_ = std::max(largest_record_, larger);
      rows_.push_back({static_cast<uint32_t>(sample), static_cast<uint32_t>(raw.size() + blob_size),
                       static_cast<uint32_t>(raw.size())});
    } catch (const Error& error) {
      hold_back(job, sample, error.what());
    }
  }
}

void FileRows::drop_present(const Job& job) {
  const auto column = job.schema.find("file_name");
  if (job.set.size() == 0 || !column || job.schema.columns[*column].type != Type::kString) return;

  // In batches, so that the names of a very large commit are not all held twice.
  constexpr size_t kBatch = 500'000;
  RowReader reader(job.set);
  std::vector<Accepted> kept;
  for (size_t first = 0; first < rows_.size(); first += kBatch) {
    const auto batch = std::span(rows_).subspan(first, std::min(kBatch, rows_.size() - first));
    std::vector<std::string> names;
    for (const Accepted& row : batch) {
      uint64_t unread = 0;
      names.push_back(
          std::get<std::string>(maker_.outline(drafts_.draft(row.sample), unread)[*column]));
    }
    const auto in_set = find_named(job.set, *column, {names.begin(), names.end()});
    for (size_t i = 0; i < batch.size(); ++i) {
      const auto [begin, end] = in_set.equal_range(names[i]);
      if (begin == end) {
        kept.push_back(batch[i]);
        continue;
      }
      const Row row = maker_.row(drafts_.draft(batch[i].sample));
      const auto is_equal = [&](const auto& named) {
        return std::ranges::equal(reader.row(named.second), row, same_value);
      };
      if (std::any_of(begin, end, is_equal)) {
        already_present_ += drafts_.files_of(batch[i].sample).size();
      } else {
        hold_back(job, batch[i].sample,
                  fmt::format("its name is taken by sample {:08}, which has other values",
                              begin->second));
      }
    }
  }
  rows_ = std::move(kept);
}

uint64_t FileRows::rows_before(size_t file) const {
  const auto first_file = [&](const Accepted& row) { return drafts_.first_file(row.sample); };
  return std::ranges::lower_bound(rows_, file, {}, first_file) - rows_.begin();
}

void FileRows::read(uint64_t first, uint64_t end, const Sink& sink) const {
  for (uint64_t row = first; row < end; ++row) sink(maker_.row(drafts_.draft(rows_[row].sample)));
}

}  // namespace shardfs
