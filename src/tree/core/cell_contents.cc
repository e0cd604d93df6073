#include "tree/core/cell_contents.h"

#include <algorithm>

#include "base/fail.h"
#include "base/parallel.h"
#include "dataset/bulk/large_value.h"
#include "dataset/npy.h"
#include "dataset/spread.h"
#include "media/content_type.h"

namespace shardfs {
namespace {

const Column& column_of(const Cursor& cursor, Cell cell) {
  return cursor.set().schema().columns[cell.column];
}

std::string plain_header(const Cursor& cursor, Cell cell, uint64_t bytes) {
  const Column& column = column_of(cursor, cell);
  try {
    return npy_header(column, bytes);
  } catch (const Error& error) {
    damaged("{}: sample {}, column {}: {}", cursor.set().path(), cursor.set().name_of(cell.sample),
            column.name, error.what());
  }
}

std::string render(Cursor& cursor, Cell cell) {
  const Column& column = column_of(cursor, cell);
  const ValueView value = cursor.value(cell.sample, cell.column);
  return value_text(column.type, value) + '\n';
}

// A long string is read in many pieces, and must not be decoded for each.
LargeValue rendered_once(Cursor& cursor, Cell cell) {
  const Dataset& set = cursor.set();
  return {set.context(), fmt::format("text {} {} {}", set.serial(), cell.sample, cell.column),
          [&] { return render(cursor, cell); }, [&] { return may_be_secret(set); }};
}

constexpr uint64_t kSurveyedRows = 64;
constexpr uint64_t kSurveyedRemoteRows = 8;

// Empty if absent, and for a damaged row, whose error is reported when its file is used.
std::optional<std::string_view> head_of(Cursor& cursor, Cell cell) {
  try {
    if (!cursor.has(cell.sample, cell.column)) return std::nullopt;
    if (cursor.set().schema().columns[cell.column].type == Type::kString)
      return std::get<std::string_view>(cursor.value(cell.sample, cell.column));
    return cursor.peek(cell.sample, cell.column, kContentProbe);
  } catch (const DataError&) {
    return std::nullopt;
  }
}

const char* own_extension(Cursor& cursor, Cell cell) {
  const auto head = head_of(cursor, cell);
  return head ? extension_for(*head) : nullptr;
}

const char* survey(const Dataset& set, uint32_t column) {
  const bool is_remote = set.is_remote();  // Each row then costs round trips.
  const std::vector<uint64_t> samples =
      spread_samples(set, is_remote ? kSurveyedRemoteRows : kSurveyedRows);
  const uint64_t count = samples.size();
  const auto cell = [&](uint64_t nth) { return Cell{static_cast<uint32_t>(samples[nth]), column}; };
  std::vector<const char*> fetched(is_remote ? count : 0);
  if (!fetched.empty())
    parallel_for(count, count,
                 [&](size_t nth) { fetched[nth] = own_extension(*set.cursor(), cell(nth)); });
  const auto cursor = set.cursor();
  const char* agreed = nullptr;
  for (uint64_t nth = 0; nth < count; ++nth) {
    const char* own = is_remote ? fetched[nth] : own_extension(*cursor, cell(nth));
    if (own == nullptr) continue;
    if (agreed != nullptr && std::string_view(agreed) != own) return "";
    agreed = own;
  }
  return agreed != nullptr ? agreed : "";
}

}  // namespace

uint64_t cell_size(Cursor& cursor, Cell cell) {
  const Column& column = column_of(cursor, cell);
  if (column.type == Type::kBytes) return cursor.stored_size(cell.sample, cell.column);
  if (column.is_array()) {
    const uint64_t bytes = cursor.plain_size(cell.sample, cell.column);
    return plain_header(cursor, cell, bytes).size() + bytes;
  }
  if (column.type != Type::kString) return render(cursor, cell).size();
  return std::get<std::string_view>(cursor.value(cell.sample, cell.column)).size() + 1;
}

std::string_view cell_contents(Cursor& cursor, Cell cell, uint64_t offset, uint64_t length,
                               std::string& scratch) {
  if (column_of(cursor, cell).type == Type::kBytes) {
    return cursor.read_bytes(cell.sample, cell.column, offset, length);
  }
  if (column_of(cursor, cell).is_array()) {
    const std::string header =
        plain_header(cursor, cell, cursor.plain_size(cell.sample, cell.column));
    const uint64_t skipped = offset - std::min<uint64_t>(offset, header.size());
    scratch = part_of_bytes(header, offset, length);
    return scratch += cursor.read_plain(cell.sample, cell.column, skipped, length - scratch.size());
  }
  if (offset > 0) {
    std::string read;
    return scratch = rendered_once(cursor, cell).part(offset, length, read);
  }
  scratch = render(cursor, cell);
  return part_of_bytes(scratch, 0, length);
}

std::string_view Extensions::shared(const Dataset& set, uint32_t column) const {
  std::atomic<const char*>& known = columns_[column].shared;
  if (known == nullptr) known = survey(set, column);
  return known.load();
}

std::string_view Extensions::of(Cursor& cursor, Cell cell) const {
  const Column& column = cursor.set().schema().columns[cell.column];
  if (column.type != Type::kBytes) return column.is_array() ? ".npy" : ".txt";
  if (const auto agreed = shared(cursor.set(), cell.column); !agreed.empty()) return agreed;
  const char* own = own_extension(cursor, cell);
  return own != nullptr ? own : kUnknownExtension;
}

bool Extensions::accepts(Cursor& cursor, Cell cell, std::string_view extension) const {
  const Type type = cursor.set().schema().columns[cell.column].type;
  const auto is_own = [&] {
    const auto head = head_of(cursor, cell);
    return head && ((type == Type::kBytes && extension == extension_for(*head)) ||
                    is_text_of_kind(*head, extension));
  };
  if (type != Type::kBytes)
    return extension == of(cursor, cell) || (type == Type::kString && is_own());
  // Someone who opens a few samples should not wait for the survey; many lookups repay it.
  BytesColumn& state = columns_[cell.column];
  if (state.shared == nullptr && state.lookups++ < kSurveyedRows && is_own()) return true;
  return extension == of(cursor, cell) || is_own();
}

}  // namespace shardfs
