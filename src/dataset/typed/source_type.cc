#include "dataset/typed/source_type.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/text.h"

namespace shardfs {
namespace {

constexpr std::string_view kSignedLetters = "csil";
constexpr std::string_view kUnsignedLetters = "CSIL";
constexpr std::string_view kFloatLetters = " efg";
constexpr std::string_view kUnitLetters = "smun";

[[noreturn]] void refuse_format(std::string_view format) {
  refuse("shardfs does not write Arrow's type {}", quote(format));
}

TypeLayout decimal_layout(std::string_view format) {
  const std::vector<std::string_view> parts = split(format.substr(2), ',');
  const auto number = [&](size_t nth, int otherwise) {
    return nth < parts.size() ? parse_integer<int>(parts[nth]).value_or(otherwise) : otherwise;
  };
  return {.family = TypeFamily::kDecimal,
          .width = static_cast<size_t>(number(2, 128) / 8),
          .scale = number(1, 0),
          .precision = number(0, 0)};
}

TypeLayout time_layout(std::string_view format) {
  using enum TypeFamily;
  if (format == "tdD") return {kDate, 4};
  const size_t unit = kUnitLetters.find(format[2]);
  const size_t kind = std::string_view("dtsD").find(format[1]);
  if (unit == std::string_view::npos || kind == std::string_view::npos) refuse_format(format);
  const TypeFamily family = std::array{kDate, kTime, kTimestamp, kDuration}.at(kind);
  return {.family = family,
          .width = family == kTime && unit < 2 ? 4U : 8U,
          .has_zone = format.size() > 4,
          .scale = static_cast<int>(3 * unit)};
}

// Gives `own` the other's members too. One that either lacks is null there.
bool unite_members(SourceType& own, const SourceType& other) {
  for (SourceType& member : own.children) {
    if (std::ranges::count(other.children, member.name, &SourceType::name) == 0)
      member.flags |= SourceType::kNullable;
  }
  for (const SourceType& member : other.children) {
    const auto known = std::ranges::find(own.children, member.name, &SourceType::name);
    if (known == own.children.end()) {
      own.children.push_back(member);
      own.children.back().flags |= SourceType::kNullable;
    } else if (auto both = common_type(*known, member)) {
      *known = std::move(*both);
    } else {
      return false;
    }
  }
  return true;
}

// Empty if there is none.
std::string common_format(const SourceType& a, const SourceType& b) {
  using enum TypeFamily;
  if (a.format == b.format) return a.format;
  const TypeLayout first = a.layout();
  const TypeLayout second = b.layout();
  if (first.family != second.family) {
    const auto is_integer = [](TypeFamily own) { return own == kSigned || own == kUnsigned; };
    if (!is_integer(first.family) || !is_integer(second.family)) return "";
    const auto needed = [](const TypeLayout& own) {
      return own.width * (own.family == kUnsigned ? 2 : 1);
    };
    const size_t width = std::max(needed(first), needed(second));
    return width > 8 ? "" : width > 4 ? "l" : width > 2 ? "i" : "s";
  }
  if (first.family == kString) return "U";
  if (first.family == kBytes) return "Z";
  if (first.family == kList) return "+L";
  if (first.family == kDecimal) {
    const int scale = std::max(first.scale, second.scale);
    const int digits =
        scale + std::max(first.precision - first.scale, second.precision - second.scale);
    return digits > 76 ? "" : fmt::format("d:{},{},{}", digits, scale, digits > 38 ? 256 : 128);
  }
  if (first.has_zone != second.has_zone) return "";
  const bool is_second_finer =
      std::pair(second.width, second.scale) > std::pair(first.width, first.scale);
  const std::string& finer = is_second_finer ? b.format : a.format;
  const bool has_two_zones = first.has_zone && a.format.substr(3) != b.format.substr(3);
  return has_two_zones ? finer.substr(0, 4) + "UTC" : finer;
}

}  // namespace

TypeLayout TypeLayout::of(std::string_view format) {
  using enum TypeFamily;
  static const std::map<std::string_view, TypeLayout> fixed = {{"n", {kNull}},
                                                               {"b", {kBoolean}},
                                                               {"u", {kString, 4}},
                                                               {"U", {kString, 8}},
                                                               {"vu", {kString, 4, {}, true}},
                                                               {"z", {kBytes, 4}},
                                                               {"Z", {kBytes, 8}},
                                                               {"vz", {kBytes, 4, {}, true}},
                                                               {"+s", {kStruct}},
                                                               {"+l", {kList, 4}},
                                                               {"+L", {kList, 8}},
                                                               {"+vl", {kList, 4, {}, true}},
                                                               {"+vL", {kList, 8, {}, true}},
                                                               {"+m", {kMap, 4}},
                                                               {kAnyJsonFormat, {kAnyJson}}};
  if (const auto found = fixed.find(format); found != fixed.end()) return found->second;
  for (const auto& [family, letters] : {std::pair(kSigned, kSignedLetters),
                                        {kUnsigned, kUnsignedLetters},
                                        {kFloat, kFloatLetters}}) {
    const size_t nth = format.size() == 1 ? letters.find(format[0]) : std::string_view::npos;
    if (nth != std::string_view::npos) return {family, size_t{1} << nth};
  }
  if (format.starts_with("d:")) return decimal_layout(format);
  if (format.starts_with('t') && format.size() >= 3) return time_layout(format);
  const auto length = parse_integer<size_t>(format.substr(format.find(':') + 1));
  if (length && format.starts_with("w:")) return {kBytes, 0, length};
  if (length && format.starts_with("+w:")) return {kList, 0, length};
  refuse_format(format);
}

bool SourceType::holds_json() const {
  const auto extension = metadata.find(kExtensionNameKey);
  return format == kAnyJsonFormat ||
         (extension != metadata.end() && extension->second == kJsonExtension);
}

SourceType plain_type(const Column& column, int64_t item_flags) {
  constexpr std::array kFormats = {"i", "l", "f", "g", "u", "z"};
  SourceType type{column.name, kFormats.at(static_cast<size_t>(column.type))};
  for (size_t depth = 0; depth < column.shape.size(); ++depth) {
    type.name = "element";
    type.flags = item_flags;
    type = {column.name, "+l", SourceType::kNullable, {type}};
  }
  return type;
}

SourceType json_text_type(std::string name) {
  SourceType type{std::move(name), "u"};
  type.metadata.emplace(kExtensionNameKey, kJsonExtension);
  type.metadata.emplace("ARROW:extension:metadata", "");
  return type;
}

std::optional<SourceType> common_type(const SourceType& a, const SourceType& b) {
  if (a == b) return a;
  SourceType both = a.format == "n" ? b : a;
  both.name = a.name;
  if (a.is_nullable() || b.is_nullable()) both.flags |= SourceType::kNullable;
  if (a.format == "n" || b.format == "n") return both;
  both.format = common_format(a, b);
  if (both.format.empty()) return {};
  both.flags &= (a.flags & b.flags) | SourceType::kNullable;
  if (a.index_format != b.index_format) {
    both.index_format = a.index_format.empty() || b.index_format.empty() ? "" : "i";
  }
  if (a.metadata != b.metadata || a.format != b.format) {
    both.metadata.clear();
    both.permutation.clear();
    // A tensor's dimensions are only in its metadata.
    const auto is_tensor = [](const SourceType& own) {
      return !own.children.empty() && own.metadata.contains(kExtensionNameKey);
    };
    if (is_tensor(a) || is_tensor(b)) return {};
  }
  if (both.format == "+s") return unite_members(both, b) ? std::optional(both) : std::nullopt;
  if (both.children.empty()) return both;
  auto item = common_type(a.children[0], b.children[0]);
  if (!item) return {};
  both.children = {std::move(*item)};
  return both;
}

void transpose_tensors(const std::vector<int64_t>& shape, const std::vector<int64_t>& permutation,
                       std::string_view elements, size_t width, std::string& out) {
  std::vector<size_t> strides(shape.size());
  size_t size = 1;
  for (size_t i = strides.size(); i-- > 0; size *= shape[i]) strides[i] = size;
  out.resize(elements.size());
  for (size_t to = 0; to < elements.size() / width; ++to) {
    size_t rest = to % size;
    size_t from = to - rest;
    for (size_t i = strides.size(); i-- > 0;) {
      const size_t dimension = permutation[i];
      from += rest % shape[dimension] * strides[dimension];
      rest /= shape[dimension];
    }
    elements.copy(&out[to * width], width, from * width);
  }
}

}  // namespace shardfs
