#include "tree/layouts/file_names.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "media/content_type.h"
#include "tree/directories/names.h"
#include "tree/layouts/view_parts.h"

namespace shardfs {
namespace {

// The rest of 255 bytes is for ~00000042+1 and an ending.
constexpr size_t kLongestStem = 200;
constexpr size_t kLongestKeptExtension = 16;

// The length of the character that starts the text, if it is one of these. Otherwise 0.
size_t length_among(std::string_view text, std::span<const std::string_view> characters) {
  if (text.empty() || static_cast<unsigned char>(text[0]) < 0x80) return 0;
  const auto found = std::ranges::find_if(
      characters, [&](std::string_view each) { return text.starts_with(each); });
  return found != characters.end() ? found->size() : 0;
}

// Python's str.split() parts words at all of these, and str.splitlines() lines at the first three.
constexpr auto kWideSpaces = std::to_array<std::string_view>(
    {"\u0085", "\u2028", "\u2029", "\u00A0", "\u1680", "\u2000", "\u2001", "\u2002", "\u2003",
     "\u2004", "\u2005", "\u2006", "\u2007", "\u2008", "\u2009", "\u200A", "\u202F", "\u205F",
     "\u3000"});
constexpr std::span<const std::string_view> kWideLineEnds = std::span(kWideSpaces).first(3);

void append_encoded(std::string& out, std::string_view bytes) {
  for (const char c : bytes) out += fmt::format("%{:02X}", static_cast<unsigned char>(c));
}

// `is_kept` is asked about each space that ends no line, with its place in the text.
template <typename Test>
std::string encode_spaces(std::string_view text, const Test& is_kept) {
  std::string out;
  for (size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    const size_t length = rest[0] == ' ' ? 1 : length_among(rest, kWideSpaces);
    if (length > 0 && (length_among(rest, kWideLineEnds) > 0 || !is_kept(at, at + length))) {
      append_encoded(out, rest.substr(0, length));
      at += length;
    } else {
      out += text[at++];
    }
  }
  return out;
}

struct StemAndExtension {
  std::string stem;
  std::string extension;
};

// Windows' paths end in a name too.
std::string_view last_part(std::string_view path) {
  return path.substr(path.find_last_of("/\\") + 1);
}

StemAndExtension choose_name(const Scope& scope, Cursor& cursor, Cell cell, std::string_view stored,
                             MediaKind kind) {
  const std::string_view own = extension_of(stored);
  if (kind != MediaKind::kOther && media_kind_of(own) == kind)
    return {safe_name(without_extension(stored)), std::string(own)};
  const std::string_view found = scope.snapshot->extensions.of(cursor, cell);
  const bool says_little = found == kUnknownExtension || found == ".txt";
  const bool is_kept = equal_ignoring_case(own, found) ||
                       (says_little && own.size() > 1 && own.size() <= kLongestKeptExtension &&
                        std::ranges::all_of(own.substr(1), is_name_character));
  if (is_kept) return {safe_name(without_extension(stored)), std::string(own)};
  return {stored.empty() ? "" : safe_name(stored), std::string(found)};
}

}  // namespace

std::string safe_name(std::string_view text) {
  if (text.empty()) return "%";
  const std::string plain = percent_encode(text, "/");
  const std::string name = encode_spaces(
      plain, [&](size_t first, size_t end) { return first > 0 && end < plain.size(); });
  // Hugging Face passes over what starts with two underscores.
  if (!name.starts_with('.') && !name.starts_with("__")) return shorten(name, kLongestStem);
  std::string escaped;
  append_encoded(escaped, name.substr(0, 1));
  return shorten(escaped.append(name, 1), kLongestStem);
}

std::string safe_word(std::string_view text) {
  return safe_name(encode_spaces(percent_encode(text, "%|"), [](size_t, size_t) { return false; }));
}

std::string as_one_line(std::string_view text) {
  std::string line;
  while (!text.empty()) {
    const size_t length = is_control(text[0]) ? 1 : length_among(text, kWideLineEnds);
    line += length > 0 ? ' ' : text[0];
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return line;
}

bool is_blank(std::string_view text) {
  while (!text.empty()) {
    const size_t length =
        text[0] == ' ' || is_control(text[0]) ? 1 : length_among(text, kWideSpaces);
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::optional<size_t> name_column_of(const Scope& scope, size_t column) {
  for (const std::string& name :
       {scope.snapshot->options.name_column, scope.column(column).name + "_file_name",
        std::string("file_name")}) {
    if (const auto found = shown_string_column(scope, name)) return found;
  }
  return std::nullopt;
}

NameTable::NameTable(const Scope& scope, size_t column) {
  const auto members = scope.view->selection();
  members_.reserve(members->size());
  for (const Member member : *members) members_.push_back(member);
  std::ranges::sort(members_);
  const auto name_column = name_column_of(scope, column);
  const MediaKind kind = media_kind_in(scope, column);
  const auto cursor = scope.set().cursor();
  InterruptPoll poll;
  std::string stored;
  for (const Member member : members_) {
    poll();
    try {
      stored.clear();
      if (name_column && cursor->has(member.sample, *name_column))
        stored = last_part(std::get<std::string_view>(cursor->value(member.sample, *name_column)));
    } catch (const DataError& error) {
      fail_at_damaged_value(error, scope.column(name_column.value()).name);
    }
    auto [stem, extension] =
        choose_name(scope, *cursor, {member.sample, static_cast<uint32_t>(column)}, stored, kind);
    if (stem.empty()) stem = member_name(scope.set(), member);
    const uint32_t id = stems_.size();
    while (stems_.add(stem) != id)
      stem = shorten(stem, kLongestStem) + "~" + member_name(scope.set(), member);
    extension_ids_.push_back(extensions_.add(extension));
  }
}

uint32_t NameTable::id_of(Member member) const {
  const auto found = std::ranges::lower_bound(members_, member);
  if (found == members_.end() || *found != member) damaged("the rows of a view have changed");
  return found - members_.begin();
}

std::string_view NameTable::extension(Member member) const {
  return extensions_[extension_ids_[id_of(member)]];
}

std::string NameTable::name(Member member) const {
  return std::string(stem(member)).append(extension(member));
}

std::optional<Member> NameTable::find(std::string_view stem) const {
  const auto id = stems_.find(stem);
  return id ? std::optional(members_[*id]) : std::nullopt;
}

uint64_t NameTable::weight() const {
  return members_.size() * (sizeof(Member) + sizeof(uint32_t)) + stems_.weight() +
         extensions_.weight();
}

std::shared_ptr<const NameTable> FileNames::table() const {
  return among.view->cached<NameTable>("names " + std::to_string(column),
                                       [&] { return NameTable(among, column); });
}

}  // namespace shardfs
