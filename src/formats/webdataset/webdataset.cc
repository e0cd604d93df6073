#include "formats/webdataset/webdataset.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "dataset/column_names.h"
#include "dataset/roles.h"
#include "dataset/schema.h"
#include "dataset/typed/column_source.h"
#include "formats/common/foreign_schema.h"
#include "formats/streams/stream_format.h"
#include "formats/webdataset/member_index.h"

namespace shardfs {
namespace {

// The columns that come from the folder that a key is in.
struct FolderClasses {
  std::optional<size_t> name_column;
  std::optional<size_t> label_column;
  std::map<std::string, int64_t, std::less<>> labels = {{"", -1}};
};

class TarValueReader final : public ValueReader {
 public:
  TarValueReader(const Schema& schema, const FolderClasses& classes)
      : schema_(schema), classes_(classes) {}

  ValueView scalar(const StoredValue& stored, std::string& scratch) override {
    const SampleEntry& entry = stored.entry;
    if (stored.column == classes_.name_column) return class_of_key(entry.text);
    if (stored.column == classes_.label_column)
      return classes_.labels.find(class_of_key(entry.text))->second;
    if (entry.tag == kTarLongText) return scratch = long_text(stored);
    const Column& column = schema_.columns[stored.column];
    const auto value = scalar_as(column.type, static_cast<TarTag>(entry.tag), entry.text);
    if (!value) damaged("{} is no {}", quote(entry.text), describe(column));
    return *value;
  }

  uint64_t size_bound(const StoredValue& stored) override {
    return std::max({stored.entry.size, stored.entry.place.size, stored.entry.text.size()});
  }

  uint64_t blob_size(const StoredValue& stored) override { return stored.entry.size; }

  std::string_view blob(const StoredValue& stored, StreamRange part) override {
    return read_member(stored.stream, blobs_, stored.entry.place, stored.entry.text, part, filled_);
  }

 private:
  std::string_view long_text(const StoredValue& stored) {
    const std::pair place(&stored.stream, stored.entry.place.offset);
    if (parsed_ != place) {
      json_.parse(texts_.read(stored.stream, stored.entry.place));
      parsed_ = place;
    }
    const auto fields = json_.all();
    for (auto field = fields.rbegin(); field != fields.rend(); ++field) {
      if (field->name == stored.entry.text) return field->text;
    }
    damaged("its JSON no longer has {}", quote(stored.entry.text));
  }

  const Schema& schema_;
  const FolderClasses& classes_;
  StreamWindow blobs_;
  std::string filled_;
  StreamWindow texts_;
  JsonFields json_;
  std::pair<const ShardStream*, uint64_t> parsed_;
};

Type type_of_json(uint32_t traits) {
  if ((traits & kHadText) != 0) return Type::kString;
  if ((traits & kHadFraction) == 0) return Type::kInt64;
  return (traits & kHadOverFloat64) != 0 ? Type::kString : Type::kFloat64;
}

// A column of tars that record no schema.
struct TarColumn {
  Column column;
  std::string field;
  size_t rank = 0;  // Columns are listed by it. A member's rank is its number.
};

enum TarRank : size_t { kKeyRank = SIZE_MAX - 2, kLabelRank, kJsonRank };

// Where two columns want one name, the earlier keeps it.
void map_names(std::vector<TarColumn>& columns, std::vector<std::string>& warnings) {
  std::vector<std::string> written;
  written.reserve(columns.size());
  for (const TarColumn& each : columns) written.push_back(each.column.name);
  const std::vector<std::string> names = map_column_names(written, warnings);
  for (size_t i = 0; i < names.size(); ++i) columns[i].column.name = names[i];
}

// files/ shows each bytes column C under the names in C_file_name.
void add_member_columns(const SetSummary& summary, std::vector<TarColumn>& columns,
                        std::vector<std::string>& warnings) {
  const std::string suffix = "_file_name";
  const size_t first = columns.size();
  for (const StreamField& field : summary.fields) {
    if (field.name[0] != kMemberField) continue;
    std::string name = field.name.size() > 1 ? field.name.substr(1, 200) : "data";
    if (mend_name(name).ends_with(suffix)) name += "_data";
    columns.push_back({{std::move(name), Type::kBytes}, field.name, columns.size()});
  }
  map_names(columns, warnings);
  for (size_t i = first, end = columns.size(); i < end; ++i) {
    columns.push_back({{columns[i].column.name + suffix, Type::kString},
                       kMemberNameField + columns[i].field.substr(1),
                       i});
  }
}

// As `pack` numbers folders: in sorted order, unless all are numbers themselves.
void number_classes(const std::set<std::string, std::less<>>& names, FolderClasses& classes) {
  const auto own_number = [](const std::string& name) {
    return is_digits(name) ? parse_integer<int32_t>(name).value_or(-1) : -1;
  };
  const bool are_numbers =
      std::ranges::all_of(names, [&](const std::string& name) { return own_number(name) >= 0; });
  int64_t next = 0;
  for (const std::string& name : names)
    classes.labels.emplace(name, are_numbers ? own_number(name) : next++);
}

void add_json_columns(const SetSummary& summary, std::vector<TarColumn>& columns,
                      std::vector<std::string>& warnings) {
  size_t count = 0;
  for (const StreamField& field : summary.fields) {
    if (field.name[0] != kJsonField || (field.traits & ~kHadNested) == 0) continue;
    const std::string_view name = std::string_view(field.name).substr(1);
    if (++count > kMaxJsonColumns) {
      return warnings.push_back(fmt::format(
          "JSON fields past the first {}, from {} on, are no columns", count - 1, quote(name)));
    }
    if ((field.traits & kHadNested) != 0) {
      warnings.push_back(
          fmt::format("where the JSON field {} is a list or an object, only the column json has it",
                      quote(name)));
    }
    columns.push_back(
        {{json_column_text(name), type_of_json(field.traits)}, field.name, kJsonRank});
  }
}

// One shard may only seem so, such as a last one with a single sample, so all are judged together.
void require_real_extensions(const SetSummary& summary) {
  if (!has_names_for_extensions(summary.fields)) return;
  for (const StreamField& field : summary.fields) {
    if (field.name[0] != kDottedNameField) continue;
    refuse(
        "a key ends at a name's first dot, so files such as {} would each be a column, and not a "
        "sample. Unpack it, and name the folder instead",
        quote(field.name.substr(1)));
  }
}

void infer_tar_columns(const SetSummary& summary, StreamColumns& result, FolderClasses& classes) {
  require_real_extensions(summary);
  const auto cls = std::ranges::find(summary.fields, kClassField, &StreamField::name);
  const bool has_cls = cls != summary.fields.end();
  const std::string key(kKeyField);
  const std::string label(kLabelColumn);
  std::vector<TarColumn> planned = {{{"file_name", Type::kString}, key, kKeyRank}};
  if (has_cls) {
    const bool is_wide = (cls->traits & kHadOverInt32) != 0;
    planned.push_back({{label, is_wide ? Type::kInt64 : Type::kInt32}, cls->name, kLabelRank});
  }
  add_member_columns(summary, planned, result.warnings);
  if (summary.classes.size() > kMaxClassFolders) {
    result.warnings.push_back(
        fmt::format("it has over {} folders, which are not taken for classes", kMaxClassFolders));
  } else if (!summary.classes.empty()) {
    // These two come to stand after the members' columns and the key.
    classes.name_column = planned.size() - (has_cls ? 1 : 0);
    planned.push_back({{"class_name", Type::kString}, key, kKeyRank});
    result.has_folders_beside_labels = has_cls;
    if (!has_cls) {
      classes.label_column = planned.size();
      planned.push_back({{label, Type::kInt32}, key, kLabelRank});
      number_classes(summary.classes, classes);
    }
  }
  add_json_columns(summary, planned, result.warnings);
  map_names(planned, result.warnings);
  std::ranges::stable_sort(planned, {}, &TarColumn::rank);
  std::vector<Column> columns;
  for (TarColumn& each : planned) {
    columns.push_back(std::move(each.column));
    result.fields.push_back(std::move(each.field));
  }
  result.schema = inferred_schema(std::move(columns));
}

void remember_members(const SetSummary& summary, StreamColumns& columns) {
  std::set<std::string_view> noted;
  for (const StreamField& field : summary.fields) {
    if (summary.recorded && (field.traits & kWasNoted) != 0) noted.insert(field.name);
  }
  for (size_t i = 0; i < columns.fields.size(); ++i) {
    const Column& column = columns.schema.columns[i];
    const std::string& field = columns.fields[i];
    ColumnSource source{column, {column.name}};
    source.is_unwritten =
        summary.recorded ? noted.contains(field) : !column.is_blob() && field != kClassField;
    source.is_from_members =
        source.is_unwritten || column.type == Type::kBytes || column.name == "file_name";
    if (!summary.recorded && field[0] == kJsonField) source.json_key = field.substr(1);
    if (source.is_from_members)
      columns.features.columns[column.name] =
          std::make_shared<const ColumnSource>(std::move(source));
  }
}

StreamColumns columns_of_tars(const SetSummary& summary) {
  StreamColumns columns;
  FolderClasses classes;
  if (summary.recorded) {
    columns.schema = *summary.recorded;
    columns.fields = column_names(columns.schema);
  } else {
    infer_tar_columns(summary, columns, classes);
  }
  remember_members(summary, columns);
  columns.make_reader = [classes](const Schema& schema) {
    return std::make_unique<TarValueReader>(schema, classes);
  };
  return columns;
}

constexpr StreamFormat kTarStreams = {"WebDataset", starts_tar, scan_tar, columns_of_tars, false};

bool recognises_tar(std::string_view start, const ByteSource& file) {
  // An empty tar is a few blocks of zeros. A longer file that starts so is something else.
  constexpr uint64_t kLargestEmpty = 10240;
  if (start.find_first_not_of('\0') >= kStreamProbe) {
    return start.find_first_not_of('\0') == std::string_view::npos &&
           file.status().size <= kLargestEmpty && starts_tar(start);
  }
  return recognises_stream(kTarStreams, start, file);
}

}  // namespace

const Format kWebDataset = {
    "webdataset",   kTarStreams.title,
    recognises_tar, [](const OpenRequest& request) { return open_streams(kTarStreams, request); },
    ".tar",         make_tar_writer};

}  // namespace shardfs
