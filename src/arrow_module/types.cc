#include "arrow_module/types.h"

#include <arrow/extension/fixed_shape_tensor.h>
#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include <algorithm>
#include <stdexcept>

namespace shardfs::columnar {
namespace {

Kind kind_of(const arrow::DataType& type) {
  using enum arrow::Type::type;
  const auto is = [&](std::initializer_list<arrow::Type::type> ids) {
    return std::ranges::count(ids, type.id()) > 0;
  };
  if (is({NA})) return Kind::kNull;
  if (is({BOOL})) return Kind::kBoolean;
  if (is({INT8, INT16, INT32, UINT8, UINT16})) return Kind::kInt32;
  if (is({INT64})) return Kind::kInt64;
  if (is({UINT32})) return Kind::kUnsigned32;
  if (is({UINT64})) return Kind::kUnsigned64;
  if (is({HALF_FLOAT, FLOAT})) return Kind::kFloat32;
  if (is({DOUBLE})) return Kind::kFloat64;
  if (is({DATE32})) return Kind::kDate;
  if (is({DATE64})) return Kind::kDateInMilliseconds;
  if (is({TIME32, TIME64})) return Kind::kTime;
  if (is({TIMESTAMP})) return Kind::kTimestamp;
  if (is({DURATION})) return Kind::kDuration;
  if (is({STRING, LARGE_STRING, STRING_VIEW})) return Kind::kString;
  if (is({BINARY, LARGE_BINARY, BINARY_VIEW, FIXED_SIZE_BINARY})) return Kind::kBytes;
  if (is({DECIMAL32, DECIMAL64, DECIMAL128, DECIMAL256})) return Kind::kDecimal;
  if (is({INTERVAL_MONTHS, INTERVAL_DAY_TIME, INTERVAL_MONTH_DAY_NANO})) return Kind::kInterval;
  if (is({STRUCT, SPARSE_UNION, DENSE_UNION})) return Kind::kStruct;
  if (is({LIST, LARGE_LIST, FIXED_SIZE_LIST, LIST_VIEW, LARGE_LIST_VIEW})) return Kind::kList;
  if (is({MAP})) return Kind::kMap;
  throw std::invalid_argument("shardfs does not know the type " + type.ToString());
}

std::vector<int64_t> shape_of(const arrow::DataType& type) {
  const auto* tensor = dynamic_cast<const arrow::extension::FixedShapeTensorType*>(&type);
  if (tensor != nullptr && !tensor->shape().empty()) return tensor->shape();
  if (values_of(type).id() != arrow::Type::FIXED_SIZE_LIST) return {};
  return {static_cast<const arrow::FixedSizeListType&>(values_of(type)).list_size()};
}

void number_below(Field& field, std::vector<const Field*>& leaves) {
  field.first_leaf = leaves.size();
  for (Field& child : field.children) {
    child.empty_at = field.repeated_at > 0 ? field.empty_at : child.defined_at;
    number_below(child, leaves);
    if (!child.children.empty()) continue;
    leaves.push_back(&child);
    ++child.end_leaf;
  }
  field.end_leaf = leaves.size();
}

}  // namespace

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
  described.shape = shape_of(*field.type());
  if (described.kind == Kind::kDecimal) {
    described.scale = static_cast<const arrow::DecimalType&>(type).scale();
  } else if (described.kind == Kind::kTime) {
    described.scale = 3 * static_cast<const arrow::TimeType&>(type).unit();
  } else if (described.kind == Kind::kDuration) {
    described.scale = 3 * static_cast<const arrow::DurationType&>(type).unit();
  } else if (described.kind == Kind::kTimestamp) {
    const auto& timestamp = static_cast<const arrow::TimestampType&>(type);
    described.scale = 3 * timestamp.unit();
    described.is_utc = !timestamp.timezone().empty();
  }
  return described;
}

std::vector<const Field*> number_leaves(Field& root) {
  std::vector<const Field*> leaves;
  number_below(root, leaves);
  return leaves;
}

Metadata to_metadata(const arrow::KeyValueMetadata* pairs) {
  Metadata metadata;
  for (int64_t i = 0; pairs != nullptr && i < pairs->size(); ++i) {
    if (!pairs->key(i).starts_with("ARROW:")) metadata[pairs->key(i)] = pairs->value(i);
  }
  return metadata;
}

}  // namespace shardfs::columnar
