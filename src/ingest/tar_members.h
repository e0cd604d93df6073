#pragma once

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "dataset/dataset.h"

// A set that was read from tars has some values twice: `label` is also the member `cls`, and each
// json_<field> is in the member `json`. A loader of tars reads the members.
namespace shardfs {

// The bytes column for the members with this extension. Empty if the set is not of that kind.
std::optional<size_t> member_column(const Schema& schema, std::string_view extension);
// The same for `cls`, if the set has a label that it states.
std::optional<size_t> class_member(const Schema& schema);
// Whether there are several kinds of member, so that files with one stem are a sample.
bool has_several_members(const Schema& schema);

// By column, what a member with these contents states. An empty value is absent. Throws if a value
// does not fit its column.
std::vector<std::pair<size_t, std::optional<Value>>> stated_values(const Schema& schema,
                                                                   size_t member,
                                                                   std::string_view contents);
// Whether the column holds a field of the member `json`, going by its name and type.
bool is_json_field(const Column& column);
// The member `json` with another value for that column's field. All its other bytes stay.
std::string with_json_field(std::string_view contents, const Dataset& set, size_t column,
                            const Value& value);
inline bool states_values(const Schema& schema, size_t column) {
  return column == class_member(schema) || column == member_column(schema, "json");
}

}  // namespace shardfs
