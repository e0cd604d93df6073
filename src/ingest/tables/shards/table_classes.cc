#include "ingest/tables/shards/table_classes.h"

#include <memory>
#include <utility>

#include "base/json.h"
#include "dataset/column_names.h"
#include "dataset/roles.h"
#include "dataset/schema.h"
#include "dataset/wrappers/with_columns.h"

namespace shardfs {
namespace {

struct NamedLabels {
  std::string name;  // Of the added column.
  size_t labels = 0;
  std::vector<std::string> classes = {};
};

class LabelNames final : public OwnValues {
 public:
  LabelNames(const std::vector<NamedLabels>& added, Cursor& base) : added_(added), base_(base) {}

  bool has(uint32_t sample, size_t column) override { return base_.has(sample, at(column).labels); }

  ValueView value(uint32_t sample, size_t column) override {
    const NamedLabels& named = at(column);
    const int64_t label = std::get<int64_t>(base_.value(sample, named.labels));
    const bool is_named = label >= 0 && label < std::ssize(named.classes);
    return is_named ? std::string_view(named.classes[label]) : "";
  }

 private:
  const NamedLabels& at(size_t column) const {
    return added_[column - base_.set().schema().columns.size()];
  }

  const std::vector<NamedLabels>& added_;
  Cursor& base_;
};

}  // namespace

DatasetPtr with_table_classes(DatasetPtr set, const ClassNamesByColumn& classes) {
  const Schema& schema = set->schema();
  const auto label = schema.find(kLabelColumn);
  const auto added = std::make_shared<std::vector<NamedLabels>>();
  for (const auto& [column, names] : classes) {
    const bool is_main =
        column == (label && classes.contains(*label) ? *label : classes.begin()->first);
    const std::string name = is_main && !schema.find("class_name")
                                 ? "class_name"
                                 : schema.columns[column].name + "_class_name";
    if (!schema.find(name) && name.size() <= kMaxColumnName)
      added->push_back({name, column, names});
  }
  if (added->empty()) return set;
  Provenance stated = set->provenance();
  for (const NamedLabels& named : *added)
    stated.features.classes.push_back(
        {schema.columns[named.labels].name, named.name, named.classes, true});
  const auto with_names = std::make_shared<WithColumns>(set, [added](const Dataset& base) {
    WithColumns::Columns columns{base.schema(), {}, [added](const WithColumns&, Cursor& cursor) {
                                   return std::make_unique<LabelNames>(*added, cursor);
                                 }};
    for (const NamedLabels& named : *added) {
      columns.made.push_back(columns.schema.columns.size());
      columns.schema.columns.push_back({named.name, Type::kString});
      columns.schema.index.push_back(named.name);
      columns.fingerprint += json_text(Json::array({named.name, named.labels, named.classes}));
    }
    columns.schema.index = indexable(columns.schema, columns.schema.index);
    return columns;
  });
  with_names->set_provenance(std::move(stated));
  return with_names;
}

}  // namespace shardfs
