#include "tree/directories/names.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace shardfs {
namespace {

constexpr size_t kHashLength = 16;

bool is_continuation(char c) { return (static_cast<unsigned char>(c) & 0xC0) == 0x80; }

std::string full_name(Type type, const ValueView& value) {
  const auto* real = std::get_if<double>(&value);
  if (real != nullptr && (*real == 0 || std::isnan(*real)))
    return *real == 0 ? value_text(type, 0.0) : "nan";
  const std::string name = percent_encode(value_text(type, value), "%/");
  if (name.empty()) return "%";
  return name[0] == '.' ? "%2E" + name.substr(1) : name;
}

std::optional<uint64_t> hash_at_end(std::string_view name) {
  if (name.size() <= kHashLength || name[name.size() - kHashLength - 1] != '~') return std::nullopt;
  uint64_t hash = 0;
  std::from_chars(name.end() - kHashLength, name.end(), hash, 16);
  return hash;
}

// The values whose names are cut, and so cannot be decoded.
struct CutNames {
  explicit CutNames(const CodedColumn& field) {
    for (uint32_t code = 0; code < field.value_count(); ++code) {
      const std::string name = full_name(field.type(), field.value(code));
      if (name.size() <= kMaxNameLength) continue;
      codes_by_hash.emplace_back(hash_at_end(shorten(name)).value_or(0), code);
    }
    std::ranges::sort(codes_by_hash);
  }

  uint64_t weight() const { return codes_by_hash.capacity() * sizeof(codes_by_hash[0]); }

  std::vector<std::pair<uint64_t, uint32_t>> codes_by_hash;
};

std::optional<uint32_t> find_cut(const Catalog& catalog, size_t column, std::string_view name) {
  const auto hash = hash_at_end(name);
  if (!hash) return std::nullopt;
  const auto cut = catalog.cached<CutNames>("cut names " + std::to_string(column),
                                            [&] { return CutNames(*catalog.field(column)); });
  const auto found = std::ranges::lower_bound(cut->codes_by_hash, std::pair(*hash, uint32_t{0}));
  if (found == cut->codes_by_hash.end()) return std::nullopt;
  return found->second;
}

std::optional<Value> parse_value(const Column& column, std::string_view name) {
  if (column.is_integer()) return parse_integer(name);
  if (column.type == Type::kFloat64) return parse_double(name);
  if (column.type == Type::kString) return percent_decode(name == "%" ? "" : name);
  if (const auto real = parse_float(name)) return double{*real};
  return std::nullopt;
}

}  // namespace

std::string shorten(std::string name, size_t limit) {
  if (name.size() <= limit) return name;
  const std::string hash = hash_text(name);
  size_t kept = limit - kHashLength - 1;
  for (int back = 0; back < 3 && is_continuation(name[kept]); ++back) --kept;
  if (const size_t escape = name.find('%', kept - 2); escape < kept) kept = escape;
  name.resize(kept);
  return name.append("~").append(hash);
}

std::string value_name(Type type, const ValueView& value) {
  return shorten(full_name(type, value));
}

std::optional<Value> named_value(const Column& column, std::string_view name) {
  auto value = parse_value(column, name);
  return value && value_name(column.type, view_of(*value)) == name ? value : std::nullopt;
}

std::optional<uint32_t> find_value(const Catalog& catalog, size_t column, std::string_view name) {
  const auto value = parse_value(catalog.column(column), name);
  if (!value) return std::nullopt;
  const auto field = catalog.field(column);
  auto code = field->find(view_of(*value));
  if (!code) code = find_cut(catalog, column, name);
  if (!code || *code >= field->value_count()) return std::nullopt;
  return value_name(field->type(), field->value(*code)) == name ? code : std::nullopt;
}

}  // namespace shardfs
