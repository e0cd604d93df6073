#include "dataset/features.h"

#include <algorithm>

#include "dataset/typed/column_source.h"

namespace shardfs {
namespace {

bool is_filler_name(std::string_view name, size_t label) {
  return name.substr(0, name.find_last_not_of('_') + 1) == std::to_string(label);
}

}  // namespace

bool ClassFeature::is_filler(size_t label) const { return is_filler_name(names[label], label); }

bool ClassFeature::extend(const std::vector<std::string>& later) {
  for (size_t label = 0; label < later.size(); ++label) {
    if (label == names.size()) {
      names.push_back(later[label]);
    } else if (is_filler(label)) {
      names[label] = later[label];
    } else if (names[label] != later[label] && !is_filler_name(later[label], label)) {
      return false;
    }
  }
  return true;
}

void SourceFeatures::merge(const SourceFeatures& other) {
  for (const ClassFeature& theirs : other.classes) {
    const auto own = std::ranges::find(classes, theirs.label_column, &ClassFeature::label_column);
    if (own == classes.end()) {
      classes.push_back(theirs);
      continue;
    }
    own->is_implied = own->is_implied && theirs.is_implied;
    // It stays, without names, so that a third set cannot bring it back.
    if (own->names.empty() || theirs.names.empty() || !own->extend(theirs.names))
      own->names.clear();
  }
  files.insert(other.files.begin(), other.files.end());
  has_implied_split = has_implied_split && other.has_implied_split;
  is_recorded = is_recorded && other.is_recorded;
  edited.insert(other.edited.begin(), other.edited.end());
  std::erase_if(metadata, [&](const auto& pair) {
    const auto theirs = other.metadata.find(pair.first);
    return theirs == other.metadata.end() || (pair.first != "pandas" && *theirs != pair);
  });
}

void SourceFeatures::rename(const std::string& column, const std::string& name) {
  for (ClassFeature& each : classes) {
    if (each.label_column == column) each.label_column = name;
    if (each.name_column == column) each.name_column = name;
  }
  if (auto file = files.extract(column)) files[name] = std::move(file.mapped());
  if (edited.erase(column) > 0) edited.insert(name);
  has_implied_split &= column != "split" && name != "split";
  metadata.clear();
  columns.erase(name);
  const auto known = columns.extract(column);
  if (known.empty()) return;
  ColumnSource source = *known.mapped();
  if (!source.parents.empty()) source.feature.reset();
  source.column.name = name;
  source.is_from_members = source.is_unwritten = false;
  source.stand_alone();
  columns[name] = std::make_shared<const ColumnSource>(std::move(source));
}

void SourceFeatures::forget(const std::string& column) {
  if (columns.erase(column) > 0) metadata.clear();
}

}  // namespace shardfs
