#include <algorithm>
#include <map>

#include "base/fail.h"
#include "base/json.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "dataset/typed/arrow_batches.h"
#include "formats/arrow/columns.h"
#include "formats/arrow/formats.h"
#include "formats/arrow/loader.h"
#include "formats/common/foreign_schema.h"
#include "formats/common/job_queue.h"
#include "formats/own/output_features.h"

namespace shardfs {
namespace columnar {
namespace {

constexpr uint64_t kGroupBytes = 16 << 20;
// So that it reads back within kMaxDecodedBytes, with its levels and its compressed form.
constexpr uint64_t kMaxValueBytes = kMaxDecodedBytes / 4;

// Gives files and labels that have no type from their source the one that `datasets` wants.
std::vector<ColumnSource> stored_sources(const OutputPlan& plan) {
  std::vector<ColumnSource> sources = plan.sources;
  for (size_t column = 0; column < sources.size(); ++column) {
    ColumnSource& source = sources[column];
    if (plan.classes_of(source.column.name) != nullptr && !source.has_arrow_type)
      source.type.format = "l";
    if (plan.file_feature(column).empty() || !source.parents.empty()) continue;
    const SourceType file{source.type.name, "+s"};
    const auto move_into_file = [&](ColumnSource& part, const char* name) {
      part.parents = {file};
      part.type.name = name;
      part.may_lack_parent = true;
    };
    move_into_file(source, "bytes");
    // C_file_name becomes the path of C, from which it is read back.
    if (const auto path = find_string_column(plan.schema, source.column.name + "_file_name"))
      move_into_file(sources[*path], "path");
  }
  return sources;
}

// A file needs a path, even if no column holds one. That of the only file repeats file_name.
void add_missing_paths(OutputField& field, const OutputPlan& plan) {
  for (OutputField& member : field.members) {
    add_missing_paths(member, plan);
    if (member.members.size() != 1) continue;
    const std::optional<size_t> column = member.members[0].column;
    if (!column || plan.file_feature(*column).empty()) continue;
    const bool is_only = std::ranges::count(plan.schema.columns, Type::kBytes, &Column::type) == 1;
    member.members.push_back({{"path", "u"},
                              is_only ? find_string_column(plan.schema, "file_name") : std::nullopt,
                              {},
                              true});
  }
}

// Arrow cannot write views of strings within other types, and stores them as it does any string.
void replace_views(SourceType& type) {
  if (type.format == "vu" || type.format == "vz") type.format.erase(0, 1);
  std::ranges::for_each(type.children, replace_views);
}

OutputField without_views(OutputField field) {
  replace_views(field.type);
  for (OutputField& member : field.members) member = without_views(std::move(member));
  return field;
}

// The place of each column that is not simply a field of its name.
Json places_of(const std::vector<ColumnSource>& sources) {
  Json places = Json::object();
  for (const ColumnSource& source : sources) {
    const std::vector<std::string> place = source.place();
    if (place != std::vector{source.column.name}) add_member(places, source.column.name, place);
  }
  return places;
}

// The numbers of a range would no longer be those of the rows.
std::string without_range_index(const std::string& pandas_metadata) {
  try {
    Json about = parse_json(pandas_metadata);
    Json::array_t indexes = list_member(about, "index_columns");
    std::erase_if(indexes, [](const Json& index) { return !index.is_string(); });
    about["index_columns"] = indexes;
    return json_text(about);
  } catch (const DataError&) {
    return pandas_metadata;
  }
}

class ParquetShard final : public ShardWriter {
 public:
  ParquetShard(const OutputPlan& plan, ByteSink& file)
      : file_(file),
        sources_(stored_sources(plan)),
        fields_(fields_of(plan, sources_)),
        features_(features_of(fields_, sources_, plan)),
        built_fields_(without_views(fields_)),
        rows_(sources_, built_fields_),
        jobs_(plan.helper_threads) {
    const Module& arrow = arrow_module(file.path());
    SourceType root = fields_.whole_type();
    root.metadata.insert(plan.features.metadata.begin(), plan.features.metadata.end());
    if (const auto pandas = root.metadata.find("pandas"); pandas != root.metadata.end())
      pandas->second = without_range_index(pandas->second);
    root.metadata.emplace(kRecordedSchemaKey, recorded_schema_text(plan.schema));
    if (const Json places = places_of(plan.sources); !places.empty())
      root.metadata.emplace(kPlacesKey, json_text(places));
    if (!features_.empty())
      root.metadata.emplace(kFeaturesKey, json_text({{"info", {{"features", features_}}}}));
    ArrowSchema schema{};
    ArrowSchema of_rows{};
    export_type(root, &schema);
    export_type(built_fields_.whole_type(), &of_rows);
    through_module(file_.path(), [&] {
      table_ = arrow.write_parquet(
          &schema, &of_rows, {fmt::format("{}{}", kOwnWriter, SHARDFS_VERSION), plan.compression},
          [&file](std::string_view bytes) { file.write(bytes); });
    });
  }

  void add(uint64_t /*position*/, Cells row) override {
    for (size_t column = 0; column < sources_.size(); ++column) {
      const std::optional<ValueView>& cell = row[column];
      const auto* text = cell ? std::get_if<std::string_view>(&*cell) : nullptr;
      if (text != nullptr && text->size() > kMaxValueBytes) {
        fail(EFBIG, "{}: {} is past the limit of {} for a value in Parquet",
             sources_[column].column.name, size_text(text->size()), size_text(kMaxValueBytes));
      }
    }
    rows_.add(row);
    if (rows_.rows().bytes() >= kGroupBytes) end_group();
  }

  std::vector<std::string> finish() override {
    if (rows_.rows().size() > 0) end_group();
    through_module(file_.path(), [&] {
      jobs_.finish();
      table_->finish();
    });
    return {};
  }

  Json features() const override { return listed_features(fields_.whole_type(), features_); }

 private:
  static OutputField fields_of(const OutputPlan& plan, const std::vector<ColumnSource>& sources) {
    OutputField fields = nest_columns(sources, plan.implied_names());
    add_missing_paths(fields, plan);
    return fields;
  }

  void end_group() {
    const auto widest = static_cast<int64_t>(rows_.rows().widest_value());
    const std::shared_ptr<ArrowArray> batch(new ArrowArray(), [](ArrowArray* unused) {
      if (unused->release != nullptr) unused->release(unused);
      delete unused;
    });
    rows_.rows().finish(batch.get());
    through_module(file_.path(), [&] {
      jobs_.add([this, batch, widest] {
        const std::shared_ptr<EncodedGroup> group = table_->encode(batch.get(), widest);
        return [this, group] { table_->write(*group); };
      });
    });
  }

  ByteSink& file_;
  std::vector<ColumnSource> sources_;
  OutputField fields_;
  Json features_;
  OutputField built_fields_;
  ArrowRowWriter rows_;
  std::unique_ptr<TableWriter> table_;
  JobQueue jobs_;  // It ends before the table does.
};

}  // namespace
}  // namespace columnar

std::unique_ptr<ShardWriter> parquet_writer(const OutputPlan& plan, ByteSink& file) {
  return std::make_unique<columnar::ParquetShard>(plan, file);
}

}  // namespace shardfs
