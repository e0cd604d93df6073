#include "formats/as_bytes.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/fail.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "dataset/wrappers/with_columns.h"

namespace shardfs {
namespace {

// Returns the first element that is no byte, if there is one.
template <typename Integer>
std::optional<int64_t> narrow_to_bytes(std::string_view elements, std::string& bytes) {
  bytes.resize(elements.size() / sizeof(Integer));
  for (size_t i = 0; i < bytes.size(); ++i) {
    const auto element = load_little<Integer>(&elements[i * sizeof(Integer)]);
    if (element < 0 || element > UINT8_MAX) return element;
    bytes[i] = static_cast<char>(element);
  }
  return std::nullopt;
}

class ByteArrayValues final : public OwnValues {
 public:
  ByteArrayValues(const Dataset& set, Cursor& stored) : set_(set), stored_(stored) {}

  bool has(uint32_t sample, size_t column) override { return stored_.has(sample, column); }

  ValueView value(uint32_t sample, size_t column) override {
    return narrow(sample, column, std::get<std::string_view>(stored_.value(sample, column)));
  }

  uint64_t size(uint32_t sample, size_t column) override {
    return stored_.plain_size(sample, column) / element_size(stored_type(column));
  }

  std::string_view read(uint32_t sample, size_t column, uint64_t offset, uint64_t length) override {
    const uint64_t whole = size(sample, column);
    offset = std::min(offset, whole);
    length = std::min(length, whole - offset);
    const size_t width = element_size(stored_type(column));
    return narrow(sample, column,
                  stored_.read_plain(sample, column, offset * width, length * width));
  }

 private:
  Type stored_type(size_t column) const { return stored_.set().schema().columns[column].type; }

  std::string_view narrow(uint64_t sample, size_t column, std::string_view elements) {
    const auto stray = stored_type(column) == Type::kInt32
                           ? narrow_to_bytes<int32_t>(elements, bytes_)
                           : narrow_to_bytes<int64_t>(elements, bytes_);
    if (!stray) return bytes_;
    damaged("{}: sample {:08}, column {}: as_bytes takes elements from 0 to 255, but one is {}",
            set_.path(), set_.name_of(sample), set_.schema().columns[column].name, *stray);
  }

  const Dataset& set_;
  Cursor& stored_;
  std::string bytes_;
};

// An earlier commit may lack some of the columns.
WithColumns::Columns byte_array_columns(const Dataset& base, const std::string& wanted) {
  WithColumns::Columns columns{base.schema(), {}, [](const Dataset& set, Cursor& stored) {
                                 return std::make_unique<ByteArrayValues>(set, stored);
                               }};
  std::vector<std::string> names;
  for (const std::string_view name : split(wanted, ':')) {
    const auto position = columns.schema.find(name);
    if (!position) continue;
    names.emplace_back(name);
    Column& column = columns.schema.columns[*position];
    if (column.type == Type::kBytes) continue;
    if (!column.is_array() || !column.is_integer())
      refuse("{}: as_bytes: {} is {}, not an array of integers", base.path(), name,
             describe(column));
    column = {column.name, Type::kBytes};
    std::erase(columns.schema.index, name);
    columns.made.push_back(*position);
  }
  columns.fingerprint = "as_bytes " + wanted;
  columns.describe = [text = join(names, ":")](size_t /*shard*/, ShardFacts& facts) {
    if (!text.empty()) facts.details.emplace_back(kAsBytesDetail, text);
  };
  return columns;
}

}  // namespace

DatasetPtr with_arrays_as_bytes(DatasetPtr set, const std::string& columns) {
  if (columns.empty()) return set;
  in_context(set->path() + ": as_bytes", [&] {
    for (const std::string_view name : split(columns, ':')) require_column(set->schema(), name);
  });
  return std::make_shared<WithColumns>(
      set, [columns](const Dataset& base) { return byte_array_columns(base, columns); });
}

const Dataset& without_as_bytes(const Dataset& set) {
  const auto* recast = dynamic_cast<const WithColumns*>(&set);
  const bool has_same_names =
      recast != nullptr && column_names(set.schema()) == column_names(recast->base().schema());
  return has_same_names ? recast->base() : set;
}

}  // namespace shardfs
