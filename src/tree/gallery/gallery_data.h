#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "tree/core/snapshot.h"

// What the gallery's script loads. No markup is made here: values travel as JSON strings.
namespace shardfs::gallery {

constexpr uint64_t kPageSize = 120;
constexpr size_t kMostBars = 1000;

// view.js: the steps, the columns and the number of samples.
Json view_data(const Scope& scope);
// page-N.js, from 1: the start of each value, for the columns of page_columns().
Json page_data(const Scope& scope, uint64_t page);
// sample-NAME.js: every column, and computed fields.
Json sample_data(const Scope& scope, Member member);
// field-NAME.js: how the view's samples spread over a single-valued column.
Json field_data(const Scope& scope, size_t column);
// box-names.js: the same for the names of boxes, which are in box_names_column().
Json box_names_data(const Scope& scope, size_t column);
// [x1, y1, x2, y2, name] for each of a sample's boxes, on the picture as a browser turns it. None
// if the view has no column `boxes`, or they are absent or damaged.
Json boxes_data(const Scope& scope, Cursor& cursor, uint32_t sample);

// {image, columns}: the columns of index masks, and that of the picture which they are about. Null
// unless the view has a picture and another file.
Json masks_data(const Scope& scope);

// Those of the view's columns that a page has: all, unless there are very many.
std::vector<size_t> page_columns(const Scope& scope);
// The field of the last @sort or @repeated, which explains the order.
std::optional<size_t> key_column(const Scope& scope);
std::optional<size_t> box_names_column(const Scope& scope);

// {text}, with `cut` if the text has more than `limit` bytes.
Json text_data(std::string_view text, size_t limit);
Json bar_data(std::string_view text, uint64_t count, Json step);
// Null if the step is too long for a name.
Json step_data(const std::string& step);
// The step that keeps the samples with exactly this value.
Json step_to_value(const Column& column, const ValueView& value);

}  // namespace shardfs::gallery
