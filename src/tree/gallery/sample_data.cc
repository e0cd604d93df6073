#include <algorithm>

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/parallel.h"
#include "media/content_type.h"
#include "media/image_header.h"
#include "query/fields/computed_field.h"
#include "tree/edits/edited_tree.h"
#include "tree/gallery/gallery_data.h"

namespace shardfs::gallery {
namespace {

// How much of a value is shown.
struct ValueLimits {
  size_t text_bytes;
  size_t elements;
  uint64_t largest_array;  // Even the start of an array may cost reading all of it.
  bool has_steps;
};

constexpr ValueLimits kOnPage = {400, 8, 64 << 10, false};
constexpr ValueLimits kAlone = {64 << 10, 256, 64 << 20, true};

// Each value of a remote set may cost a round trip.
constexpr size_t kRemoteThreads = 12;

Json bytes_data(Cursor& cursor, Cell cell, const ValueLimits& limits) {
  const std::string_view head = cursor.peek(cell.sample, cell.column, kContentProbe);
  const std::string_view extension = extension_for(head);
  const bool is_text = extension == ".txt";
  const bool is_svg = is_text && is_text_of_kind(head, ".svg");
  Json data = is_text
                  ? text_data(cursor.read_bytes(cell.sample, cell.column, 0, limits.text_bytes + 1),
                              limits.text_bytes)
                  : Json::object();
  data["kind"] = is_svg ? "svg" : extension.substr(1);
  data["size"] = cursor.stored_size(cell.sample, cell.column);
  return data;
}

Json array_data(Cursor& cursor, Cell cell, const Column& column, const ValueLimits& limits) {
  const uint64_t stored = cursor.stored_size(cell.sample, cell.column);
  if (stored > limits.largest_array) return {{"kind", "npy"}, {"size", stored}};
  const auto elements = std::get<std::string_view>(cursor.value(cell.sample, cell.column));
  const size_t count = elements.size() / element_size(column.type);
  std::string text;
  for (size_t i = 0; i < std::min(count, limits.elements); ++i)
    append_text(text += i == 0 ? "" : ", ", column.type, element_at(column.type, elements, i));
  return {{"text", text},
          {"cut", count > limits.elements},
          {"shape", array_shape(column, elements.size())}};
}

Json single_data(const Column& column, const ValueView& value, const ValueLimits& limits) {
  Json data = text_data(value_text(column.type, value), limits.text_bytes);
  if (limits.has_steps) data["step"] = step_to_value(column, value);
  return data;
}

// Null for an absent value.
Json cell_data(const Scope& scope, Cursor& cursor, Cell cell, const ValueLimits& limits) {
  const Column& column = scope.column(cell.column);
  try {
    // Not through the catalog's cursor, which may decide to work out the whole set's.
    if (const ComputedField* field = scope.catalog().computed(cell.column)) {
      const auto value = field->value(cursor, cell.sample);
      return value ? single_data(column, view_of(*value), limits) : Json();
    }
    if (!cursor.has(cell.sample, cell.column)) return nullptr;
    if (scope.overlay() != nullptr && scope.overlay()->is_removed(cell)) return nullptr;
    if (column.type == Type::kBytes) return bytes_data(cursor, cell, limits);
    if (!is_single_valued(column)) return array_data(cursor, cell, column, limits);
    return single_data(column, cursor.single_value(cell.sample, cell.column), limits);
  } catch (const DataError& error) {
    return {{"damage", error.what()}};
  }
}

Json values_data(const Scope& scope, Cursor& cursor, uint32_t sample,
                 const std::vector<size_t>& columns, const ValueLimits& limits) {
  Json values = Json::array();
  for (const size_t column : columns) {
    check_interrupt();
    values.push_back(cell_data(scope, cursor, {sample, static_cast<uint32_t>(column)}, limits));
  }
  return values;
}

// Says where the page finds smaller copies of a sample's heavy pictures, and their full size.
void add_thumbnails(const Scope& scope, Cursor& cursor, uint32_t sample, uint64_t first_row,
                    const std::vector<size_t>& columns, Json& values) {
  constexpr uint64_t kLightestShrunk = 128 << 10;
  constexpr int64_t kThumbnailSide = 320;
  for (size_t nth = 0; nth < columns.size(); ++nth) {
    Json& file = values[nth];
    if (!file.contains("size") || file["size"] < kLightestShrunk) continue;
    const Column& column = scope.column(columns[nth]);
    if (column.type != Type::kBytes || file["kind"] == "gif" || file["kind"] == "tif") continue;
    try {
      const auto header = MeasuredFile(cursor, sample, columns[nth]).header();
      if (!header || std::min(header->size.width, header->size.height) <= kThumbnailSide) continue;
      // With the page's rows, the work ahead of the browser stays within the page.
      file["thumbnail"] = {
          {"steps", fmt::format("@rows={}..{}/@columns={}/@resize={}", first_row,
                                first_row + kPageSize - 1, column.name, kThumbnailSide)},
          {"width", header->upright().width},
          {"height", header->upright().height}};
    } catch (const DataError&) {
      // The picture itself shows the damage.
    }
  }
}

// [name, value] for the computed fields that apply to the sample's files, given its `values`.
Json measures_data(const Scope& scope, Cursor& cursor, uint32_t sample, const Json& values) {
  constexpr uint64_t kLargestMeasured = 32 << 20;
  Json measures = Json::array();
  for (size_t nth = 0; nth < scope.view->columns().size(); ++nth) {
    const size_t source = scope.view->columns()[nth];
    const Json& file = values[nth];
    if (scope.column(source).type != Type::kBytes || !file.contains("size")) continue;
    if (file.contains("text") || file["size"] > kLargestMeasured) continue;
    for (const Measure measure :
         {Measure::kWidth, Measure::kHeight, Measure::kSeconds, Measure::kHash, Measure::kDhash}) {
      check_interrupt();
      const size_t column = ComputedField{source, measure}.position(scope.set().schema());
      if (std::ranges::count(scope.view->settings().computed, column) > 0) continue;
      const Json value = cell_data(scope, cursor, {sample, static_cast<uint32_t>(column)}, kAlone);
      if (value.contains("text"))
        measures.push_back(Json::array({scope.column(column).name, value}));
    }
  }
  return measures;
}

}  // namespace

Json page_data(const Scope& scope, uint64_t page) {
  const auto members = scope.view->selection();
  const uint64_t first = (page - 1) * kPageSize;
  const std::vector<size_t> columns = page_columns(scope);
  const auto key = key_column(scope);
  std::vector<Json> samples(std::min(kPageSize, members->size() - first));
  const size_t parts = scope.set().is_remote() ? kRemoteThreads : 1;
  parallel_for(parts, parts, [&](size_t part) {
    const auto cursor = scope.set().cursor();
    const auto fields = scope.catalog().cursor();
    const size_t end = (part + 1) * samples.size() / parts;
    for (size_t nth = part * samples.size() / parts; nth < end; ++nth) {
      const Member member = members->at(first + nth);
      samples[nth] = {{"name", member_name(scope.set(), member)},
                      {"values", values_data(scope, *cursor, member.sample, columns, kOnPage)}};
      add_thumbnails(scope, *cursor, member.sample, first, columns, samples[nth]["values"]);
      if (Json drawn = boxes_data(scope, *cursor, member.sample); !drawn.empty())
        samples[nth]["boxes"] = std::move(drawn);
      if (key && fields->has(member.sample, *key)) {
        const ValueView value = fields->single_value(member.sample, *key);
        samples[nth]["key"] = single_data(scope.column(*key), value, kOnPage);
      }
    }
  });
  return {{"samples", std::move(samples)}};
}

Json sample_data(const Scope& scope, Member member) {
  const auto cursor = scope.set().cursor();
  const Json values =
      values_data(scope, *cursor, member.sample, scope.view->table_columns(), kAlone);
  return {{"values", values}, {"measures", measures_data(scope, *cursor, member.sample, values)}};
}

}  // namespace shardfs::gallery
