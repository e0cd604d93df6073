#include "query/reshape/rename.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/text.h"
#include "dataset/schema.h"

namespace shardfs {
namespace {

using NewNames = std::vector<std::pair<size_t, std::string>>;

// A file of Hugging Face's is two columns, and its path goes with its bytes.
NewNames new_names(const Dataset& set, size_t column, const std::string& name) {
  const Schema& schema = set.schema();
  if (schema.find(name))
    refuse("the set has a column {0} already; rename that first, as in @rename={0}:old_{0}", name);
  NewNames names = {{column, name}};
  const std::string& old_name = schema.columns[column].name;
  const auto path = find_string_column(schema, old_name + "_file_name");
  if (path && set.provenance().features.files.contains(old_name) &&
      !schema.find(name + "_file_name")) {
    names.emplace_back(*path, name + "_file_name");
  }
  return names;
}

Schema renamed_schema(Schema schema, const NewNames& names) {
  for (const auto& [column, name] : names) {
    std::ranges::replace(schema.index, schema.columns[column].name, name);
    schema.columns[column].name = name;
  }
  validate_schema(schema);
  return schema;
}

class RenamedSet final : public Wrapper {
 public:
  RenamedSet(const DatasetPtr& set, const NewNames& names)
      : Wrapper(set, renamed_schema(set->schema(), names)), column_(names[0].first) {
    Provenance renamed = provenance();
    for (const auto& [column, name] : names)
      renamed.features.rename(set->schema().columns[column].name, name);
    set_provenance(std::move(renamed));
  }

  std::string fingerprint() const override {
    const std::string of_base = base().fingerprint();
    return of_base.empty() ? "" : fmt::format("{}\nrenamed {} {}", of_base, column_, new_name());
  }

  DatasetPtr at_commit(uint64_t commit) const override {
    const DatasetPtr past = base().at_commit(commit);
    const auto column = past->schema().find(base().schema().columns[column_].name);
    return column ? with_renamed_column(past, *column, new_name()) : past;
  }

 private:
  const std::string& new_name() const { return schema().columns[column_].name; }

  size_t column_;
};

}  // namespace

std::shared_ptr<const Wrapper> with_renamed_column(const DatasetPtr& set, size_t column,
                                                   std::string_view name) {
  return std::make_shared<RenamedSet>(set, new_names(*set, column, std::string(name)));
}

}  // namespace shardfs
