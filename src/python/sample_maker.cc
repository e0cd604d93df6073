#include "python/sample_maker.h"

#include <algorithm>
#include <string>

#include "dataset/schema.h"
#include "dataset/value.h"

namespace nb = nanobind;

namespace shardfs::python {
namespace {

nb::object owned(PyObject* made) {
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

// Importing NumPy takes longer than reading many a set, so it waits for the first array.
nb::object numpy_function(const char* name) { return nb::module_::import_("numpy").attr(name); }

nb::object array_object(Type type, const std::vector<int64_t>& shape, std::string_view elements) {
  nb::list dimensions;
  for (const int64_t size : shape) dimensions.append(size);
  nb::object array = numpy_function("empty")(dimensions, text_object(type_name(type)));
  Py_buffer buffer;
  if (PyObject_GetBuffer(array.ptr(), &buffer, PyBUF_WRITABLE) != 0) throw nb::python_error();
  std::copy_n(elements.data(), std::min<size_t>(elements.size(), buffer.len),
              static_cast<char*>(buffer.buf));
  PyBuffer_Release(&buffer);
  return array;
}

nb::object value_object(const Column& column, const std::optional<ValueView>& value) {
  if (!value) return nb::none();
  if (const auto* integer = std::get_if<int64_t>(&*value))
    return owned(PyLong_FromLongLong(*integer));
  if (const auto* real = std::get_if<double>(&*value)) return owned(PyFloat_FromDouble(*real));
  const auto bytes = std::get<std::string_view>(*value);
  if (column.is_array()) return array_object(column.type, array_shape(column, bytes.size()), bytes);
  if (column.type == Type::kString) return text_object(bytes);
  return owned(PyBytes_FromStringAndSize(bytes.data(), std::ssize(bytes)));
}

void set_item(const nb::dict& dict, const nb::object& key, const nb::object& value) {
  if (PyDict_SetItem(dict.ptr(), key.ptr(), value.ptr()) != 0) throw nb::python_error();
}

}  // namespace

nb::object text_object(std::string_view text) {
  return owned(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}

SampleMaker::SampleMaker(const Schema& schema) : columns_(schema.columns) {
  for (const Column& column : columns_) keys_.push_back(text_object(column.name));
}

nb::dict SampleMaker::sample(FedRow row) const {
  nb::dict values;
  for (size_t column = 0; column < columns_.size(); ++column)
    set_item(values, keys_[column], value_object(columns_[column], row.value(column)));
  return values;
}

nb::dict SampleMaker::columns(std::span<const FedRow> rows) const {
  nb::dict values;
  for (size_t column = 0; column < columns_.size(); ++column)
    set_item(values, keys_[column], column_of(rows, column));
  return values;
}

nb::object SampleMaker::column_of(std::span<const FedRow> rows, size_t column) const {
  const Column& kind = columns_[column];
  const bool stacks = kind.is_number() && (!kind.is_array() || has_fixed_shape(kind));
  const auto is_present = [&](FedRow row) { return row.value(column).has_value(); };
  // No number could stand for an absent one without being taken for a value.
  if (!stacks || !std::ranges::all_of(rows, is_present)) {
    nb::list values;
    for (const FedRow row : rows) values.append(value_object(kind, row.value(column)));
    return values;
  }
  std::string elements;
  elements.reserve(rows.size() * fixed_elements(kind) * element_size(kind.type));
  for (const FedRow row : rows) {
    const ValueView value = row.value(column).value();
    if (kind.is_array()) {
      array_shape(kind, std::get<std::string_view>(value).size());  // Throws if it does not fit.
      elements += std::get<std::string_view>(value);
    } else {
      append_element(elements, kind.type, value);
    }
  }
  std::vector<int64_t> shape = kind.shape;
  shape.insert(shape.begin(), std::ssize(rows));
  return array_object(kind.type, shape, elements);
}

}  // namespace shardfs::python
