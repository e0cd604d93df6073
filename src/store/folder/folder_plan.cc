#include "store/folder/folder_plan.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <utility>

#include "base/fail.h"
#include "base/text.h"
#include "dataset/roles.h"
#include "dataset/schema.h"
#include "dataset/spread.h"
#include "dataset/typed/settled_types.h"
#include "formats/arrow/formats.h"
#include "formats/own/compression.h"
#include "formats/own/output_features.h"
#include "formats/own/own_shards.h"
#include "formats/own/text_writers.h"
#include "formats/resolve/path_columns.h"
#include "store/folder/label_survey.h"

namespace shardfs {
namespace {

// Each needs an open writer where the splits are mixed.
constexpr size_t kMostSplits = 16;

std::string_view text_of_cell(Cells row, std::optional<size_t> column) {
  const std::optional<ValueView> cell = column ? row[*column] : std::nullopt;
  return cell ? std::get<std::string_view>(*cell) : "";
}

// The splits of the rows, in the order in which they first come.
class SplitSurvey {
 public:
  explicit SplitSurvey(uint64_t rows) : numbers_(rows) {}

  void add(uint64_t row, std::string_view split) {
    const size_t number = std::ranges::find(values_, split) - values_.begin();
    if (number == values_.size() && !has_too_many()) values_.emplace_back(split);
    numbers_[row] = number;
  }

  bool has_too_many() const { return values_.size() > kMostSplits; }
  const std::vector<std::string>& values() const { return values_; }

  // The first row of each run of one split, and the end.
  std::vector<uint64_t> runs(size_t most) const {
    std::vector<uint64_t> starts;
    for (size_t row = 0; row < numbers_.size() && starts.size() <= most; ++row) {
      if (row == 0 || numbers_[row] != numbers_[row - 1]) starts.push_back(row);
    }
    starts.push_back(numbers_.size());
    return starts;
  }

  uint64_t splits_among(uint64_t first, uint64_t end) const {
    uint32_t bits = 0;
    for (uint64_t row = first; row < end; ++row) bits |= 1U << numbers_[row];
    return std::popcount(bits);
  }

 private:
  std::vector<std::string> values_;
  std::vector<uint8_t> numbers_;  // By row.
};

// Cuts each run by itself. Shards that were asked for by number go to the runs by their rows.
std::vector<uint64_t> bounds_within(const std::vector<uint64_t>& runs, const RowSource& rows,
                                    const ShardLayout& layout) {
  std::vector<uint64_t> shares(runs.size() - 1, 1);
  const auto rows_for_each = [&](size_t run) {
    return static_cast<double>(runs[run + 1] - runs[run]) / static_cast<double>(shares[run]);
  };
  for (uint64_t given = shares.size(); given < layout.shards.value_or(0); ++given) {
    size_t fullest = 0;
    for (size_t run = 1; run < shares.size(); ++run) {
      if (rows_for_each(run) > rows_for_each(fullest)) fullest = run;
    }
    ++shares[fullest];
  }
  std::vector<uint64_t> bounds = {0};
  for (size_t run = 0; run < shares.size(); ++run) {
    JoinedRows part;
    part.add(rows, runs[run], runs[run + 1]);
    ShardLayout own = layout;
    if (own.shards) own.shards = shares[run];
    const std::vector<uint64_t> inner = split_rows(part, part.total_bytes(0, part.size()), own);
    for (size_t i = 1; i < inner.size(); ++i) bounds.push_back(runs[run] + inner[i]);
  }
  return bounds;
}

// How often each extension was found, by column.
using ExtensionCounts = std::vector<std::map<std::string, uint64_t>>;

// How many rows to look at for that. They are fewer where they are large.
uint64_t rows_to_survey(uint64_t rows, uint64_t bytes) {
  constexpr uint64_t kBytesToRead = 32 << 20;
  return std::clamp<uint64_t>(kBytesToRead / (bytes / (rows + 1) + 1), 4, 64);
}

// Loaders want one extension for a column, and tell kinds of pictures or sounds by their bytes.
std::string usual_extension(const std::map<std::string, uint64_t>& counts) {
  if (counts.empty()) return "";
  const std::string& commonest =
      std::ranges::max_element(counts, {}, [](const auto& count) { return count.second; })->first;
  const std::string_view kind = feature_for_extension(commonest);
  const bool are_alike = std::ranges::all_of(counts, [&](const auto& count) {
    return count.first == commonest ||
           (!kind.empty() && feature_for_extension(count.first) == kind);
  });
  return are_alike && commonest != ".bin" ? commonest : "";
}

class FolderPlanner {
 public:
  FolderPlanner(const WrittenFolder& set, const Format& format, const Commit& commit,
                const RowSource& rows, FolderPlan& plan)
      : set_(set),
        format_(format),
        commit_(commit),
        rows_(rows),
        plan_(plan),
        source_(set.exists() ? set.provenance().features : commit.new_set.features),
        labels_(labels_to_survey(plan.schema, source_)) {}

  void run() {
    if (!set_.exists() || set_.has_splits())
      plan_.split_column = find_string_column(plan_.schema, kSplitColumnName);
    survey();
    choose_splits();
    choose_bounds();
    std::vector<size_t> stored(plan_.schema.columns.size());
    std::iota(stored.begin(), stored.end(), 0);
    if (plan_.is_split_implied) std::erase(stored, plan_.split_column.value());
    plan_.output = {with_columns(plan_.schema, stored), rows_.size(), set_.size()};
    choose_files(stored);
    choose_classes();
    choose_types(stored);
    choose_compression();
    if (commit_.new_set.is_copy) return;
    plan_.output.keys = std::make_shared<TakenKeys>();
    plan_.output.keys->earlier = &set_;
  }

 private:
  void survey() {
    std::vector<size_t> columns;
    if (plan_.split_column) {
      columns.push_back(*plan_.split_column);
      splits_ = SplitSurvey(rows_.size());
    }
    for (const LabelSurvey& each : labels_) {
      columns.push_back(each.label);
      if (each.name) columns.push_back(*each.name);
    }
    if (columns.empty()) return;
    rows_.read_columns(0, rows_.size(), columns, [&](uint64_t row, Cells cells) {
      if (plan_.split_column) splits_.add(row, text_of_cell(cells, plan_.split_column));
      for (LabelSurvey& each : labels_) {
        const std::optional<ValueView>& label = cells[each.label];
        each.add(text_of_cell(cells, each.name),
                 label ? std::optional(std::get<int64_t>(*label)) : std::nullopt);
      }
    });
    // The list of the new shards names the classes of the old ones too.
    for (LabelSurvey& each : labels_) {
      if (!set_.exists() || !each.name) continue;
      ClassColumns own(plan_.schema);
      std::tie(own.name, own.name_is_path, own.label) = std::tuple(each.name, false, each.label);
      const auto scan = [&](size_t column, const ValueSink& sink) { set_.scan(column, sink); };
      for (const ClassCount& count : count_classes(own, scan)) each.add(count.name, count.label);
    }
  }

  void choose_splits() {
    if (!plan_.split_column) return;
    const std::vector<std::string>& values = splits_.values();
    if (splits_.has_too_many()) {
      if (set_.exists()) refuse("one commit adds to at most {} splits", kMostSplits);
      plan_.notes.push_back(fmt::format(
          "split has more than {} values, so it is a plain column, and `datasets` finds one split",
          kMostSplits));
    }
    if (splits_.has_too_many() ||
        (!set_.exists() && std::ranges::all_of(values, &std::string::empty)))
      return plan_.split_column.reset();
    plan_.is_split_implied = source_.has_implied_split && plan_.schema.columns.size() > 1;
    for (const std::string& value : values) {
      const std::string name = split_in_file_name(value);
      if (name == value) continue;
      plan_.notes.push_back(
          value.empty() ? fmt::format("`datasets` finds the samples with no split in {}", name)
                        : fmt::format("`datasets` calls the split {} {}", quote(value), name));
      if (split_of_file_name(name) == value || !plan_.is_split_implied) continue;
      if (set_.exists()) {
        refuse("its splits are only in the shards' names, which cannot hold {}; call it {}",
               quote(value), name);
      }
      plan_.is_split_implied = false;
    }
  }

  // A reader may fail on a shard without samples, so there is none if it can be helped.
  void choose_bounds() {
    ShardLayout layout = commit_.new_set.layout;
    if (layout.shards > std::max<uint64_t>(rows_.size(), 1)) {
      layout.shards = std::max<uint64_t>(rows_.size(), 1);
      plan_.notes.push_back(
          fmt::format("{}, so that none is empty", count_of(*layout.shards, "shard")));
    }
    std::vector<uint64_t> runs = {0, rows_.size()};
    if (plan_.split_column) {
      // A folder's splits may each come a few times, as train/ and @samples/ do.
      const size_t most = std::max<size_t>(2 * splits_.values().size(), layout.shards.value_or(0));
      const std::vector<uint64_t> own = splits_.runs(most);
      if (own.size() <= most + 1) {
        runs = own;
      } else {
        plan_.notes.emplace_back(
            "each split has shards of its own, so the samples keep their order only within a "
            "split");
      }
    }
    plan_.bounds = bounds_within(runs, rows_, layout);
    for (size_t i = 0; i + 1 < plan_.bounds.size(); ++i) {
      const uint64_t count =
          plan_.split_column ? splits_.splits_among(plan_.bounds[i], plan_.bounds[i + 1]) : 1;
      plan_.shards += count;
      plan_.most_splits_in_range = std::max(plan_.most_splits_in_range, count);
    }
  }

  // Of the shards that are there, as the new ones must look like them. Otherwise of the rows.
  ExtensionCounts count_extensions() const {
    ExtensionCounts counts(plan_.schema.columns.size());
    std::vector<size_t> columns;
    for (size_t i = 0; i < counts.size(); ++i) {
      if (plan_.schema.columns[i].type == Type::kBytes) columns.push_back(i);
    }
    if (columns.empty() || commit_.extension_for == nullptr) return counts;
    const auto count = [&](size_t column, std::string_view bytes) {
      ++counts[column][commit_.extension_for(bytes)];
    };
    if (set_.size() > 0) {
      const auto cursor = set_.cursor();
      for (const uint64_t sample : spread_samples(set_, rows_to_survey(set_.size(), 0))) {
        for (const size_t column : columns) {
          if (cursor->has(sample, column))
            count(column, cursor->peek(sample, column, kFormatProbe));
        }
      }
      return counts;
    }
    const std::vector<uint64_t> spread =
        rows_.spread_rows(rows_to_survey(rows_.size(), rows_.total_bytes(0, rows_.size())));
    const auto count_row = [&](uint64_t row, Cells cells) {
      for (const size_t column : columns) {
        if (cells[column] && std::ranges::binary_search(spread, row))
          count(column, text_of_cell(cells, column));
      }
    };
    if (rows_.is_parallel()) {
      for (const uint64_t row : spread) rows_.read_columns(row, row + 1, columns, count_row);
    } else {
      rows_.read_columns(0, rows_.size(), columns, count_row);
    }
    return counts;
  }

  void choose_files(const std::vector<size_t>& stored) {
    OutputPlan& output = plan_.output;
    const std::optional<FolderCard>& card = set_.card();
    if (card && card->schema.columns == output.schema.columns && set_.size() > 0) {
      output.extensions = card->extensions;
    } else {
      const ExtensionCounts counts = count_extensions();
      for (const size_t column : stored)
        output.extensions.push_back(usual_extension(counts[column]));
    }
    for (size_t i = 0; i < stored.size(); ++i) {
      const Column& column = output.schema.columns[i];
      if (column.type != Type::kBytes) continue;
      const std::string_view kind = feature_for_extension(output.extensions[i]);
      if (const auto said = source_.files.find(column.name); said != source_.files.end()) {
        output.features.files.insert(*said);
      } else if (!kind.empty() && !set_.exists() && !has_arrow_type(source_, column)) {
        output.features.files[column.name] = json_text({{"_type", kind}});
      }
    }
  }

  void choose_classes() {
    std::vector<ClassFeature>& classes = plan_.output.features.classes;
    for (const LabelSurvey& each : labels_) {
      const ClassFeature& listed = each.listed;
      const bool is_main = listed.label_column == kLabelColumn;
      const std::vector<std::string> names = class_list_of(
          each, is_main ? commit_.new_set.listed_classes : std::map<int64_t, std::string>());
      const bool is_implied = each.name && listed.is_implied && list_gives_names(each, names);
      if (set_.exists() && listed.is_implied && !is_implied) {
        refuse("its shards keep {} only as the names of {}, and the new samples do not fit those",
               listed.name_column, listed.label_column);
      }
      if (!names.empty()) {
        classes.push_back({listed.label_column, listed.name_column, names, is_implied});
      } else if (!list_gives_names(each, names)) {
        plan_.notes.push_back(fmt::format(
            "{0} is no ClassLabel for Hugging Face, because {0} and {1} do not number the classes "
            "one to one, from 0",
            listed.label_column, listed.name_column));
      }
    }
    keep_names_that_come_back(plan_.output.schema, classes);
  }

  // Shards of JSON need not agree with the earlier ones, as those of Parquet must.
  SourceFeatures features_of_rows() const {
    SourceFeatures features = source_;
    if (!set_.exists()) return features;
    for (const auto& [name, own] : commit_.new_set.features.columns) {
      std::shared_ptr<const ColumnSource>& known = features.columns[name];
      ColumnSource both = *own;
      if (known && &format_ != &kJsonLines) {
        both = *known;
        both.is_inexact = both.is_json_text = both.type.holds_json();
      }
      if (known) both.type.name = known->type.name;
      known = std::make_shared<const ColumnSource>(std::move(both));
    }
    return features;
  }

  void choose_types(const std::vector<size_t>& stored) {
    OutputPlan& output = plan_.output;
    const SourceFeatures features = features_of_rows();
    output.sources = sources_of(output.schema, features);
    const bool is_parquet = &format_ == &kParquet;
    // A card that names classes has to give the types of all fields.
    if (!is_parquet && (&format_ != &kJsonLines || output.features.classes.empty())) return;
    std::vector<std::optional<ValueView>> kept;
    const auto notes = settle_types(output.sources, [&](auto columns, const auto& sink) {
      std::vector<size_t> in_rows;
      for (const size_t column : columns)
        in_rows.push_back(column < stored.size() ? stored[column] : plan_.schema.columns.size());
      rows_.read_columns(0, rows_.size(), in_rows, [&](uint64_t /*row*/, Cells cells) {
        sink(plan_.stored_cells(cells, kept));
      });
    });
    if (!is_parquet) return;
    plan_.notes.insert(plan_.notes.end(), notes.begin(), notes.end());
    // What other programs say of the fields holds only while those are the same, but for pandas.
    const size_t fields = output.sources.size() - output.implied_names().size();
    const bool is_same =
        notes.empty() && fields == features.columns.size() &&
        std::cmp_equal(std::ranges::count(output.sources, true, &ColumnSource::has_arrow_type),
                       fields);
    for (const auto& pair : features.metadata) {
      if (is_same || (pair.first == "pandas" && notes.empty()))
        output.features.metadata.insert(pair);
    }
  }

  // The shards of a folder end alike, so that one pattern names them all.
  void choose_compression() {
    std::string name = commit_.new_set.compression;
    require_compression(format_, name);
    plan_.suffix = compression_suffix(format_, name);
    if (set_.exists() && !name.empty() && plan_.suffix != set_.suffix()) {
      refuse("its shards end in {}{}, so leave compression out, or name another folder",
             format_.extension, set_.suffix());
    }
    if (set_.exists()) plan_.suffix = set_.suffix();
    plan_.output.compression = std::move(name);
  }

  const WrittenFolder& set_;
  const Format& format_;
  const Commit& commit_;
  const RowSource& rows_;
  FolderPlan& plan_;
  const SourceFeatures& source_;
  std::vector<LabelSurvey> labels_;
  SplitSurvey splits_{0};
};

}  // namespace

FolderPlan::FolderPlan(const WrittenFolder& set, const Format& format, const Commit& commit,
                       const RowSource& rows)
    : schema(set.exists() ? set.schema() : commit.new_set.schema) {
  if (set.size() + rows.size() > kMaxSamples) refuse("more than {} samples", kMaxSamples);
  FolderPlanner(set, format, commit, rows, *this).run();
}

Cells FolderPlan::stored_cells(Cells row, std::vector<std::optional<ValueView>>& kept) const {
  if (!is_split_implied) return row;
  kept.assign(row.begin(), row.end());
  kept.erase(kept.begin() + static_cast<ptrdiff_t>(split_column.value()));
  return kept;
}

std::string FolderPlan::split_of(Cells row) const {
  return split_column ? split_in_file_name(text_of_cell(row, split_column)) : "";
}

}  // namespace shardfs
