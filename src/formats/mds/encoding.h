#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "dataset/value.h"

namespace shardfs {

struct MdsNumber;

// One of the ways in which the `streaming` library stores a value, and the column that it becomes.
class MdsEncoding {
 public:
  // Takes the name in index.json, such as `int` or `ndarray:uint8:28,28`. An encoding that is not
  // known gives its bytes as they are.
  explicit MdsEncoding(std::string_view name);

  bool is_known() const { return form_ != StoredAs::kUnknown; }
  Column column(std::string name) const;
  // Whether the value is just the stored bytes, so that a part of it can be read by itself.
  bool is_verbatim() const { return form_ == StoredAs::kBytes || !is_known(); }
  // The same for an array that is stored in that many bytes.
  bool is_plain_array(uint64_t stored_size) const;
  // About how many times as large a value is as what is stored.
  uint64_t growth() const;

  // An array whose shape is stored with each value is a .npy file, since no column holds every
  // shape. But it is an array of any length if the start of an example shows one dimension.
  bool wants_example() const;
  void take_example(std::string_view start);

  // The result may point into `stored` or `buffer`. Throws if the bytes are no such value.
  ValueView decode(std::string_view stored, std::string& buffer) const;

 private:
  enum class StoredAs : uint8_t {
    kUnknown,
    kBytes,
    kText,
    kNumber,
    kNumberAsText,  // A uint64 may be past any number that a column holds.
    kFloatInText,
    kArray,
    kArrayAsFile,
    kPixels,
    kFiles,       // A count, their sizes, and the files.
    kFileList,    // The same after four unused bytes.
    kPixelsList,  // The same, of pixels.
  };

  void parse_array(std::string_view name);
  std::string_view decode_array(std::string_view stored, std::string& buffer) const;
  std::string list_as_json(std::string_view stored) const;

  StoredAs form_ = StoredAs::kUnknown;
  const MdsNumber* number_ = nullptr;  // Null if each array says what it holds.
  std::vector<int64_t> shape_;         // Empty if each array has its own.
};

}  // namespace shardfs
