#include "formats/own/text_writers.h"

#include <algorithm>

#include "base/csv_text.h"
#include "base/fail.h"
#include "base/text.h"
#include "dataset/typed/json_lines.h"
#include "formats/own/output_features.h"

namespace shardfs {
namespace {

void require_text_rows(const OutputPlan& plan, const Format& format) {
  if (plan.samples == 0)
    refuse("{} cannot keep the columns of a set with no samples", format.title);
  for (size_t i = 0; i < plan.extensions.size(); ++i) {
    if (!plan.file_feature(i).empty()) refuse_bytes_as_text(plan.schema.columns[i]);
  }
}

// Whether `datasets` reads its JSON back as this type. It takes times only in some spellings.
bool fit_for_json(SourceType& type) {
  const TypeFamily family = type.layout().family;
  if (family == TypeFamily::kBytes || type.format == "vu") type.format = "u";
  if (family >= TypeFamily::kDecimal && family <= TypeFamily::kDuration) type.format = "u";
  type.index_format.clear();
  return family != TypeFamily::kAnyJson && std::ranges::all_of(type.children, fit_for_json);
}

// Null if they cannot be told.
Json text_features(const OutputField& fields, const OutputPlan& plan) {
  SourceType type = fields.whole_type();
  return fit_for_json(type) ? listed_features(type, features_of(fields, plan.sources, plan))
                            : Json();
}

// The names of labels are left to the card only where the source's rows had none either.
std::vector<size_t> names_left_to_card(const OutputPlan& plan) {
  std::vector<size_t> names = plan.implied_names();
  const bool is_from_text = std::ranges::none_of(plan.sources, &ColumnSource::has_arrow_type);
  if (!is_from_text || text_features(nest_columns(plan.sources, names), plan).is_null())
    names.clear();
  return names;
}

class JsonLinesWriter final : public ShardWriter {
 public:
  JsonLinesWriter(const OutputPlan& plan, ByteSink& file)
      : plan_(plan), file_(file), rows_(plan.sources, names_left_to_card(plan)) {
    require_text_rows(plan, kJsonLines);
  }

  void add(uint64_t /*position*/, Cells row) override {
    line_.clear();
    rows_.append_line(line_, row);
    file_.write(line_);
  }

  std::vector<std::string> finish() override { return {}; }
  Json features() const override { return text_features(rows_.fields(), plan_); }

 private:
  const OutputPlan& plan_;
  ByteSink& file_;
  JsonRowWriter rows_;
  std::string line_;
};

// A cell for each field. What is nested is JSON text.
class CsvWriter final : public ShardWriter {
 public:
  CsvWriter(const OutputPlan& plan, ByteSink& file)
      : plan_(plan), file_(file), json_(plan.sources) {
    require_text_rows(plan, kCsv);
    for (const OutputField& field : json_.fields().members) {
      append_csv_string(line_, field.type.name);
      line_ += ',';
    }
    end_line();
  }

  void add(uint64_t /*position*/, Cells row) override {
    json_.row().read(row);
    for (const OutputField& field : json_.fields().members) {
      if (json_.row().has(field, 0)) append_cell(field);
      line_ += ',';
    }
    end_line();
  }

  std::vector<std::string> finish() override { return {}; }

  Json features() const override {
    OutputField fields = json_.fields();
    for (OutputField& field : fields.members) {
      if (!field.type.layout().is_number()) field = {{field.type.name, "u"}};
    }
    return text_features(fields, plan_);
  }

 private:
  void append_cell(const OutputField& field) {
    if (field.column && !plan_.sources[*field.column].column.is_number()) {
      const auto text = std::get<std::string_view>(json_.row()[*field.column].value());
      if (!is_utf8(text)) refuse_bytes_as_text(plan_.sources[*field.column].column);
      return append_csv_string(line_, text);
    }
    cell_.clear();
    json_.append_field(cell_, field, 0);
    append_csv_string(line_, cell_);
  }

  // Readers pass over a blank line, which a lone absent value would be.
  void end_line() {
    if (line_.size() == 1) line_ = "\"\",";
    line_.back() = '\n';
    file_.write(line_);
    line_.clear();
  }

  const OutputPlan& plan_;
  ByteSink& file_;
  JsonRowWriter json_;
  std::string line_;
  std::string cell_;
};

template <typename Writer>
std::unique_ptr<ShardWriter> make_text_writer(const OutputPlan& plan, ByteSink& file) {
  return std::make_unique<Writer>(plan, file);
}

}  // namespace

Schema schema_of_text(const OutputPlan& plan) {
  Schema schema = plan.schema;
  for (size_t i = 0; i < schema.columns.size(); ++i) {
    if (plan.sources[i].type.innermost().format == "b")
      schema.columns[i] = {schema.columns[i].name, Type::kString};
  }
  return schema;
}

const Format kJsonLines = {"jsonl", "JSON Lines", nullptr,
                           nullptr, ".jsonl",     make_text_writer<JsonLinesWriter>};
const Format kCsv = {"csv", "CSV", nullptr, nullptr, ".csv", make_text_writer<CsvWriter>};

}  // namespace shardfs
