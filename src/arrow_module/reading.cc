#include "arrow_module/reading.h"

#include <arrow/c/bridge.h>
#include <arrow/extension/fixed_shape_tensor.h>
#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/util/decimal.h>
#include <arrow/util/float16.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <numeric>
#include <sstream>
#include <stdexcept>
#include <utility>

namespace shardfs::columnar {
namespace {

StoredKind kind_of(const arrow::DataType& type) {
  using enum arrow::Type::type;
  const auto is = [&](std::initializer_list<arrow::Type::type> ids) {
    return std::ranges::count(ids, type.id()) > 0;
  };
  if (is({NA})) return StoredKind::kNull;
  if (is({BOOL})) return StoredKind::kBoolean;
  if (is({INT8, INT16, INT32, UINT8, UINT16})) return StoredKind::kInt32;
  if (is({INT64})) return StoredKind::kInt64;
  if (is({UINT32})) return StoredKind::kUnsigned32;
  if (is({UINT64})) return StoredKind::kUnsigned64;
  if (is({HALF_FLOAT, FLOAT})) return StoredKind::kFloat32;
  if (is({DOUBLE})) return StoredKind::kFloat64;
  if (is({DATE32})) return StoredKind::kDate;
  if (is({DATE64})) return StoredKind::kDateInMilliseconds;
  if (is({TIME32, TIME64})) return StoredKind::kTime;
  if (is({TIMESTAMP})) return StoredKind::kTimestamp;
  if (is({DURATION})) return StoredKind::kDuration;
  if (is({STRING, LARGE_STRING, STRING_VIEW})) return StoredKind::kString;
  if (is({BINARY, LARGE_BINARY, BINARY_VIEW, FIXED_SIZE_BINARY})) return StoredKind::kBytes;
  if (is({DECIMAL32, DECIMAL64, DECIMAL128, DECIMAL256})) return StoredKind::kDecimal;
  if (is({INTERVAL_MONTHS, INTERVAL_DAY_TIME, INTERVAL_MONTH_DAY_NANO}))
    return StoredKind::kInterval;
  if (is({STRUCT, SPARSE_UNION, DENSE_UNION})) return StoredKind::kStruct;
  if (is({LIST, LARGE_LIST, FIXED_SIZE_LIST, LIST_VIEW, LARGE_LIST_VIEW})) return StoredKind::kList;
  if (is({MAP})) return StoredKind::kMap;
  throw std::invalid_argument("shardfs does not know the type " + type.ToString());
}

// Ray gives a tensor's shape as a JSON list, or in its releases 2.49 to 2.54 as a pickled tuple.
std::vector<int64_t> shape_in_ray_metadata(std::string text) {
  std::vector<int64_t> shape;
  if (text.starts_with('[')) {
    std::ranges::replace(text, ',', ' ');
    std::istringstream numbers(text.substr(1));
    for (int32_t length = 0; numbers >> length;) shape.push_back(length);
    return shape;
  }
  // The protocol and the frame take 11 bytes. K, M and J start numbers of 1, 2 and 4 bytes.
  for (size_t at = 11; at < text.size(); ++at) {
    const size_t width = text[at] == 'K' ? 1 : text[at] == 'M' ? 2 : text[at] == 'J' ? 4 : 0;
    if (width == 0 && std::string_view("(t\x85\x86\x87\x94.").find(text[at]) == text.npos)
      return {};
    if (width > 0) text.copy(reinterpret_cast<char*>(&shape.emplace_back()), width, at + 1);
    at += width;
  }
  return shape;
}

void describe_shape(const arrow::Field& field, Field& list) {
  const arrow::DataType& type = values_of(*field.type());
  const auto* tensor =
      dynamic_cast<const arrow::extension::FixedShapeTensorType*>(field.type().get());
  // An extension that Arrow does not know stays in the field's metadata.
  const auto extension = [&](const std::string& key) {
    return field.metadata() ? field.metadata()->Get("ARROW:extension:" + key).ValueOr("") : "";
  };
  if (tensor != nullptr && !tensor->shape().empty()) {
    list.shape = tensor->shape();
    if (!std::ranges::is_sorted(tensor->permutation())) list.permutation = tensor->permutation();
    std::vector<int64_t> dimensions(list.shape.size());
    std::iota(dimensions.begin(), dimensions.end(), 0);
    require(list.permutation.empty() || std::ranges::is_permutation(list.permutation, dimensions),
            "a tensor's permutation does not fit its shape");
  } else if (type.id() == arrow::Type::FIXED_SIZE_LIST) {
    list.shape = {static_cast<const arrow::FixedSizeListType&>(type).list_size()};
  } else if (extension("name").starts_with("ray.data.arrow_tensor")) {
    list.shape = shape_in_ray_metadata(extension("metadata"));
  }
}

ArrowType type_in_c_terms(const arrow::Field& field) {
  ArrowSchema schema{};
  check(arrow::ExportField(field, &schema));
  ArrowType type{
      schema.format, schema.dictionary != nullptr ? schema.format : "", schema.flags, {}};
  if (const char* at = schema.metadata) {
    const auto next_number = [&] { return load<int32_t>(std::exchange(at, at + 4)); };
    const auto next_text = [&] {
      const int32_t length = next_number();
      return std::string(std::exchange(at, at + length), length);
    };
    for (int32_t left = next_number(); left > 0; --left) {
      std::string key = next_text();
      type.metadata[std::move(key)] = next_text();
    }
  }
  schema.release(&schema);
  if (const arrow::DataType& values = values_of(*field.type());
      &values != &storage_of(*field.type())) {
    check(arrow::ExportType(values, &schema));
    type.format = schema.format;
    schema.release(&schema);
  }
  return type;
}

void require_inside(const Input& file, FileExtent extent) {
  require(extent.offset <= file.size && extent.length <= file.size - extent.offset,
          "it points past its own end");
}

}  // namespace

void check(const arrow::Status& status) {
  if (status.ok()) return;
  if (status.IsOutOfMemory()) {
    // The system's own lack of memory says nothing about the file.
    if (status.message().find("cap") == std::string::npos) throw std::bad_alloc();
    throw std::length_error(status.message());
  }
  if (status.IsNotImplemented()) throw std::invalid_argument(status.message());
  throw std::runtime_error(status.message());
}

void require(bool holds, const char* damage) {
  if (!holds) throw std::runtime_error(damage);
}

std::string_view Memory::copy(std::string_view text) {
  constexpr size_t kStep = 16 << 10;
  if (text.size() > spare_.size()) {
    const BufferPtr more = checked(arrow::AllocateBuffer(std::max(text.size(), kStep), pool()));
    keep(more);
    spare_ = {more->mutable_data_as<char>(), static_cast<size_t>(more->size())};
  }
  const std::string_view copied(spare_.data(), text.size());
  std::ranges::copy(text, spare_.begin());
  spare_ = spare_.subspan(text.size());
  return copied;
}

BufferPtr Memory::read(const Input& file, FileExtent extent) {
  require_inside(file, extent);
  BufferPtr bytes = checked(arrow::AllocateBuffer(extent.length, pool()));
  file.read(extent.offset, {bytes->mutable_data_as<char>(), extent.length});
  return bytes;
}

void EntryBuilder::check_size() const {
  if (entries.bytes() + memory_->used() > kMaxDecodedBytes) throw std::length_error("entries");
}

void EntryBuilder::add_half(uint16_t bits) {
  add_number(arrow::util::Float16::FromBits(bits).ToFloat());
}

void EntryBuilder::add_decimal(std::string_view big_endian) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(big_endian.data());
  add_copy(checked(arrow::Decimal256::FromBigEndian(bytes, big_endian.size())).ToIntegerString());
}

void EntryBuilder::add_little_endian_decimal(std::string_view bytes) {
  add_decimal(std::string(bytes.rbegin(), bytes.rend()));
}

Entries EntryBuilder::finish() {
  if (!entries.texts.empty()) {
    entries.owner = memory_;
    entries.owned_bytes = memory_->used();
  }
  return std::move(entries);
}

int64_t most_rows_of_run(const Field& root) {
  return std::clamp<int64_t>((4 << 20) / std::max(root.end_leaf, 1U), 256, 64 << 10);
}

InputWindow::InputWindow(const Input& file, FileExtent extent, Memory& memory)
    : file_(file), extent_(extent), memory_(memory) {
  require_inside(file, extent);
}

int64_t InputWindow::available(int64_t wanted) const {
  return std::clamp<int64_t>(wanted, 0, extent_.length - position_);
}

arrow::Status InputWindow::Seek(int64_t position) {
  require(position >= 0 && static_cast<uint64_t>(position) <= extent_.length,
          "a buffer lies outside its batch");
  position_ = position;
  return {};
}

arrow::Result<std::string_view> InputWindow::Peek(int64_t length) {
  peeked_.resize(available(length));
  peeked_at_ = position_;
  file_.read(file_offset(), peeked_);
  return std::string_view(peeked_);
}

arrow::Result<int64_t> InputWindow::Read(int64_t length, void* out) {
  std::span rest(static_cast<char*>(out), available(length));
  const auto count = static_cast<int64_t>(rest.size());
  size_t known = 0;
  if (position_ >= peeked_at_ && position_ - peeked_at_ < std::ssize(peeked_)) {
    known = peeked_.copy(rest.data(), rest.size(), position_ - peeked_at_);
  }
  file_.read(file_offset() + known, rest.subspan(known));
  position_ += count;
  return count;
}

arrow::Result<BufferPtr> InputWindow::Read(int64_t length) {
  if (is_ending_) {
    position_ += available(length);
    extent_.length = position_;
  }
  last_read_ = nullptr;
  last_read_ = checked(arrow::AllocateBuffer(available(length), memory_.pool()));
  checked(Read(last_read_->size(), last_read_->mutable_data()));
  return last_read_;
}

const arrow::DataType& storage_of(const arrow::DataType& type) {
  if (type.id() != arrow::Type::EXTENSION) return type;
  return storage_of(*static_cast<const arrow::ExtensionType&>(type).storage_type());
}

const arrow::DataType& values_of(const arrow::DataType& type) {
  const arrow::DataType& stored = storage_of(type);
  if (stored.id() == arrow::Type::DICTIONARY) {
    return values_of(*static_cast<const arrow::DictionaryType&>(stored).value_type());
  }
  return stored.id() == arrow::Type::RUN_END_ENCODED ? values_of(*stored.field(1)->type()) : stored;
}

Field describe_field(const arrow::Field& field) {
  const arrow::DataType& type = values_of(*field.type());
  Field described{field.name(), kind_of(type)};
  described.type = type_in_c_terms(field);
  if (described.kind == StoredKind::kList) {
    describe_shape(field, described);
  } else if (described.kind == StoredKind::kDecimal) {
    described.scale = static_cast<const arrow::DecimalType&>(type).scale();
  } else if (described.kind == StoredKind::kTime) {
    described.scale = 3 * static_cast<const arrow::TimeType&>(type).unit();
  } else if (described.kind == StoredKind::kDuration) {
    described.scale = 3 * static_cast<const arrow::DurationType&>(type).unit();
  } else if (described.kind == StoredKind::kTimestamp) {
    const auto& timestamp = static_cast<const arrow::TimestampType&>(type);
    described.scale = 3 * timestamp.unit();
    described.is_utc = !timestamp.timezone().empty();
  }
  return described;
}

void number_leaves(Field& field, std::vector<const Field*>& leaves) {
  field.first_leaf = leaves.size();
  for (Field& child : field.children) {
    child.empty_at = field.repeated_at > 0 ? field.empty_at : child.defined_at;
    number_leaves(child, leaves);
    if (!child.children.empty()) continue;
    leaves.push_back(&child);
    ++child.end_leaf;
  }
  field.end_leaf = leaves.size();
}

KeyValues to_metadata(const arrow::KeyValueMetadata* pairs) {
  KeyValues metadata;
  for (int64_t i = 0; pairs != nullptr && i < pairs->size(); ++i) {
    if (!pairs->key(i).starts_with("ARROW:")) metadata[pairs->key(i)] = pairs->value(i);
  }
  return metadata;
}

}  // namespace shardfs::columnar
