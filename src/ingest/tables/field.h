#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "dataset/column_names.h"
#include "shardfs/schema.h"

namespace shardfs {

enum class FieldKind : uint8_t {
  kUntyped,       // A number, a gap or text, by its looks.
  kText,          // Text whatever it looks like, as a JSON string is.
  kList,          // Numbers joined by commas, with a shape.
  kDecimalComma,  // A number such as 1,5 or 1.234,5, which a string column keeps as it is.
  kGrouped,       // The same for 1,234.5.
  kMissing,       // A word that the user named as a gap among numbers.
};

// What a value of a JSON row was, as bits. A list of numbers has those of its elements too.
enum JsonLook : uint8_t {
  kJsonNull = 1,
  kJsonString = 2,
  kJsonInteger = 4,
  kJsonFraction = 8,
  kJsonList = 16,
  kJsonOther = 32,
  kJsonAltered = 64,  // Its field is not the same JSON, as where a list has NaN or null.
};

// One value as a user wrote it, before it has a column type.
struct TableField {
  std::string text;
  FieldKind kind = FieldKind::kUntyped;
  std::vector<int64_t> shape = {};
  bool is_absent = false;  // The row has no such key.
  bool is_null = false;    // It is JSON's null, where any other gap of JSON is NaN.
  uint8_t json_looks = 0;
};

// Empty, NA, N/A, nan, null or ?: NaN in a float column.
bool is_gap(std::string_view text);
bool is_gap(const TableField& field);
// Whether the field is a gap that does not say NaN. A set that has absent values has none there.
bool lacks_number(const TableField& field);
// For a field of JSON, in which the only gap with no text that is not null is NaN.
void spell_out_nan(TableField& field);
std::string_view without_plus(std::string_view number);

// Settles the type that holds all of a column's values unchanged.
class TypeGuess {
 public:
  // `line` is for messages, and 0 where there is none.
  void observe(const TableField& field, uint64_t line = 0);
  void merge(const TypeGuess& other);
  // Call it last, for a set that has absent values: whole numbers then stay whole beside gaps.
  void allow_absent_numbers();
  void save(std::string& out) const;
  // Takes what save() wrote from the front.
  static TypeGuess load(std::string_view& bytes);
  Column column(std::string name) const;
  bool is_text() const;
  bool has_gaps() const;
  bool has_gap_marks() const;  // ?, \N or <NA>, which are gaps only among numbers.
  bool has_thousands() const;
  bool has_numbers() const;
  bool has_words() const { return words_ > 0; }
  bool has_fractions() const;
  bool may_be_infinite() const;
  // False for floats: MindSpore reads NaN and long digits from an index changed.
  bool survives_index() const { return !column("").is_float(); }
  bool has_only_amounts() const;  // Its words are all like $12.50 or 7%.
  // Throws if the column is text only because of some odd cells among its numbers.
  void require_one_kind(std::string_view name) const;

 private:
  void merge_shape(const std::vector<int64_t>& shape);
  void observe_word(const TableField& field, uint64_t line);
  void add_distinct_word(std::string_view text);

  unsigned seen_ = 0;  // A bit for each kind of value.
  std::vector<int64_t> shape_;
  uint64_t numbers_ = 0;  // Cells that are numbers or lists of them.
  uint64_t words_ = 0;
  std::vector<std::string> distinct_words_;  // The first few, cut short.
  uint64_t first_word_line_ = 0;
};

// Throws, with the value and the cause, unless the column holds the field unchanged.
Value to_value(const Column& column, const TableField& field);

}  // namespace shardfs
