#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <string_view>
#include <vector>

#include "shardfs/schema.h"

namespace shardfs {

constexpr size_t kMaxColumns = 20'000;
// Leaves room for an extension within a 255-byte file name.
constexpr size_t kMaxColumnName = 240;
constexpr size_t kMaxDimensions = 32;
// An SQLite table has at most 2,000 columns. The index takes eight, and two for each field.
constexpr size_t kMaxIndexFields = 996;

// Whether a column's name may hold it.
bool is_name_character(char c);
std::string_view type_name(Type type);
// "int32", "float32[2,-1]".
std::string describe(const Column& column);
std::vector<std::string> column_names(const Schema& schema);
// The position of a column that a user named. Throws if there is none.
size_t require_column(const Schema& schema, std::string_view name);
// Empty if the column is missing or of another type.
std::optional<size_t> find_string_column(const Schema& schema, std::string_view name);
// Prefers the exact name to one in another letter case.
std::optional<size_t> find_ignoring_case(const Schema& schema, std::string_view name);
// The schema with only these columns, and what is left of its index.
Schema with_columns(const Schema& whole, const std::vector<size_t>& columns);
// Whether both have the same columns, in any order.
bool same_columns(const Schema& a, const Schema& b);

// Throws unless MindSpore and the tree can both use the columns and the index.
void validate_schema(const Schema& schema);
// Also holds the schema to the limits of a set that shardfs creates.
void validate_new_schema(const Schema& schema);
// Those of the candidates that can be indexed together, in order.
std::vector<std::string> indexable(const Schema& schema, const std::vector<std::string>& names);

// {name: {type, shape?}}, as both a header and schema.json hold it.
nlohmann::ordered_json columns_to_json(const std::vector<Column>& columns);
std::vector<Column> columns_from_json(const nlohmann::ordered_json& json);

// The form of schema.json. Without "index", the scalars are indexed.
nlohmann::ordered_json schema_to_json(const Schema& schema);
Schema parse_schema(std::string_view text);

}  // namespace shardfs
