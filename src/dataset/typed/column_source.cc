#include "dataset/typed/column_source.h"

#include <algorithm>
#include <map>

namespace shardfs {
namespace {

bool have_one_type(const Column& a, const Column& b) {
  return a.type == b.type && a.shape == b.shape;
}

ColumnSource source_of(const Column& column, const SourceFeatures& features) {
  const auto found = features.columns.find(column.name);
  ColumnSource source =
      found != features.columns.end() ? *found->second : ColumnSource{column, {column.name}};
  if (!have_one_type(source.column, column)) {
    if (source.type.format != kAnyJsonFormat || !column.is_number()) source.set_type({});
    source.is_inexact = source.has_arrow_type = false;
    source.feature.reset();
  }
  if (source.type.format.empty()) source.set_type(plain_type(column));
  source.column = column;
  source.is_edited = features.edited.contains(column.name);
  source.may_lack_parent |= source.is_edited && !source.parents.empty();
  return source;
}

void forget_place(ColumnSource& source) {
  source.feature.reset();
  source.stand_alone();
}

// Notes the source's place, unless another value or struct is there.
bool take_place(const ColumnSource& source, std::map<std::vector<std::string>, bool>& is_struct) {
  std::vector<std::string> place = source.place();
  if (is_struct.contains(place)) return false;
  std::vector<std::string> outer;
  for (const SourceType& parent : source.parents) {
    outer.push_back(parent.name);
    if (!is_struct.try_emplace(outer, true).first->second) return false;
  }
  is_struct.emplace(std::move(place), false);
  return true;
}

void unite_source(ColumnSource& own, ColumnSource other) {
  if (own.place() != other.place()) {
    forget_place(own);
    forget_place(other);
  }
  for (size_t i = 0; i < own.parents.size(); ++i) own.parents[i].flags |= other.parents[i].flags;
  auto both = common_type(own.type, other.type);
  // Values of different nested types are all JSON text.
  if (!both && !own.column.is_array() && own.type.layout().is_nested() &&
      other.type.layout().is_nested())
    both = {own.type.name, std::string(kAnyJsonFormat)};
  if (!own.feature) own.feature = other.feature;
  if (!both || (both->format != own.type.format && own.type.format != "n")) own.feature.reset();
  own.set_type(both.value_or(plain_type(own.column)));
  own.may_lack_parent |= other.may_lack_parent;
  own.has_omissions |= other.has_omissions;
  own.has_arrow_type &= other.has_arrow_type;
  own.has_nulls |= other.has_nulls;
  own.is_inexact = own.type.holds_json() && (own.is_inexact || other.is_inexact);
  own.is_from_members &= other.is_from_members;
  own.is_unwritten &= other.is_unwritten;
  if (!own.read_categories) own.read_categories = other.read_categories;
}

}  // namespace

std::vector<std::string> ColumnSource::place() const {
  std::vector<std::string> names;
  for (const SourceType& parent : parents) names.push_back(parent.name);
  names.push_back(type.name);
  return names;
}

bool ColumnSource::needs_spelling() const {
  return may_lack_parent || (has_omissions && has_nulls) || is_inexact;
}

void ColumnSource::stand_alone() {
  type.name = column.name;
  if (!parents.empty()) type.flags |= SourceType::kNullable;
  parents.clear();
  may_lack_parent = false;
}

void ColumnSource::set_type(SourceType other) {
  other.name = std::move(type.name);
  type = std::move(other);
}

std::vector<ColumnSource> sources_of(const Schema& schema, const SourceFeatures& features) {
  std::vector<ColumnSource> sources;
  sources.reserve(schema.columns.size());
  for (const Column& column : schema.columns) sources.push_back(source_of(column, features));
  // A column's own name is legal and distinct, so those that keep theirs go first.
  std::map<std::vector<std::string>, bool> places;
  for (const bool keeps_name : {true, false}) {
    for (ColumnSource& source : sources) {
      const bool is_own_name = source.parents.empty() && source.type.name == source.column.name;
      if (is_own_name != keeps_name || take_place(source, places)) continue;
      forget_place(source);
      while (!take_place(source, places)) source.type.name += '_';
    }
  }
  return sources;
}

std::shared_ptr<const ColumnSource> united_source(const Column& column,
                                                  std::span<const UnitedColumn> members,
                                                  bool is_everywhere) {
  const auto remembers = [](const UnitedColumn& member) {
    return member.features.columns.contains(member.column.name);
  };
  if (std::ranges::none_of(members, remembers)) return nullptr;
  const auto widened = [&](const UnitedColumn& member) {
    ColumnSource source = source_of(member.column, member.features);
    const bool keeps_kind = member.column.shape.size() == column.shape.size() &&
                            member.column.is_integer() == column.is_integer() &&
                            member.column.is_number() == column.is_number();
    if (!keeps_kind && !source.type.holds_json()) source.set_type(plain_type(column));
    source.column = column;
    return source;
  };
  ColumnSource all = widened(members[0]);
  for (const UnitedColumn& member : members.subspan(1)) unite_source(all, widened(member));
  if (!is_everywhere) {
    all.type.flags |= SourceType::kNullable;
    if (!all.parents.empty()) all.parents[0].flags |= SourceType::kNullable;
    all.may_lack_parent = !all.parents.empty();
    all.has_omissions = true;
  }
  return std::make_shared<const ColumnSource>(std::move(all));
}

}  // namespace shardfs
