#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/json_tree.h"
#include "dataset/typed/arrow_abi.h"
#include "dataset/typed/source_type.h"
#include "dataset/value.h"

namespace shardfs {

class SpareBuffers;

// Gathers values into an Arrow array of one type, with no help from Arrow's library. It refuses a
// value that the type does not hold exactly, but for rounding a float, and is then of no more use.
class ArrayBuilder {
 public:
  explicit ArrayBuilder(const SourceType& type);

  void add_null();
  // A number, a string, bytes, the exact text of another type's value, or an array's elements.
  void add_value(const Column& column, const ValueView& value);
  void add_json(const JsonNode& value);
  // For a struct: add a value to each member, and then call add_struct().
  ArrayBuilder& member(size_t nth) { return children_[nth]; }
  void add_struct() { count(true); }

  uint64_t size() const { return length_; }
  // About what the values take.
  uint64_t bytes() const;
  // The mean length of the strings or bytes of the leaf that has the longest.
  uint64_t widest_value() const;
  // Hands the values over, and starts again with room for as many.
  void finish(ArrowArray* out);

 private:
  void count(bool is_valid);
  // Fills the place of a value that is null, or lies in one that is.
  void add_blank(bool is_valid);
  void add_number(const ValueView& number);
  void add_integer(uint64_t magnitude, bool is_negative);
  int64_t index_of(std::string_view text);
  void add_text(std::string_view text);
  void add_number_text(std::string_view text);
  void add_bytes(std::string_view bytes);
  void add_elements(Type type, std::string_view elements, std::span<const int64_t> shape);
  void add_object(const JsonNode& object);
  void add_pair(const JsonNode& pair);
  void end_list();
  void add_offset(std::string& buffer, uint64_t offset) const;
  void start_buffers();

  TypeLayout layout_;
  bool is_nullable_;
  std::vector<int64_t> permutation_;
  // A struct's members, a list's items, or a dictionary's values.
  std::vector<ArrayBuilder> children_;
  std::map<std::string, size_t, std::less<>> member_positions_;
  bool is_dictionary_ = false;
  std::vector<std::string> categories_;
  std::unordered_map<std::string, int64_t> indexes_;

  uint64_t blank_size_ = 1;  // How many values a null takes the place of, at all depths.
  std::shared_ptr<SpareBuffers> spares_;

  uint64_t length_ = 0;
  uint64_t nulls_ = 0;
  uint64_t items_before_ = 0;  // Of the lists that have ended.
  std::string validity_;
  std::string values_;  // Or offsets, or views.
  std::string data_;    // The bytes of strings, or the sizes of list views.
  std::string scratch_;
  std::vector<const JsonNode*> given_members_;
};

// Describes arrays of the type.
void export_type(const SourceType& type, ArrowSchema* out);

}  // namespace shardfs
