#include "formats/own/own_shards.h"

#include <algorithm>
#include <vector>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "formats/own/compression.h"
#include "formats/own/text_writers.h"
#include "formats/registry.h"

namespace shardfs {
namespace {

constexpr std::string_view kPartWord = "part";
constexpr std::string_view kNoSplit = "unsplit";

}  // namespace

std::optional<OwnShardName> OwnShardName::parse(std::string_view name) {
  OwnShardName parsed;
  if (!compression_with_suffix(extension_of(name)).empty()) parsed.suffix = extension_of(name);
  const std::string_view plain = name.substr(0, name.size() - parsed.suffix.size());
  parsed.extension = extension_of(plain);
  if (!name.starts_with("data-") || format_with_extension(parsed.extension) == nullptr) return {};
  std::vector<std::string_view> words = shardfs::split(without_extension(plain), '-');
  const auto number_in = [](std::string_view word) {
    return parse_integer<uint64_t>(word).value_or(0);
  };
  if (words[1].starts_with(kPartWord)) {
    parsed.part = number_in(words[1].substr(kPartWord.size()));
    words.erase(words.begin() + 1);
  }
  if (words.size() < 4 || !std::ranges::all_of(words.back(), is_name_character)) return {};
  parsed.number = number_in(words[1]);
  parsed.count = number_in(words[3]);
  if (words.size() > 4) parsed.split = words[4];
  return parsed.text() == name ? std::optional(parsed) : std::nullopt;
}

std::string OwnShardName::text() const {
  return fmt::format("data-{}{:05}-of-{:05}{}{}{}{}",
                     part > 1 ? fmt::format("{}{:05}-", kPartWord, part) : "", number, count,
                     split.empty() ? "" : "-", split, extension, suffix);
}

bool is_own_text_shard(std::string_view name) {
  const auto own = OwnShardName::parse(name);
  return own && is_text_format(*format_with_extension(own->extension));
}

std::string split_in_file_name(std::string_view split) {
  constexpr size_t kLongest = 100;
  if (split.empty()) return std::string(kNoSplit);
  std::string name(split.substr(0, kLongest));
  std::ranges::replace_if(name, std::not_fn(is_name_character), '_');
  // `datasets` keeps the word `all` for itself.
  if (equal_ignoring_case(name, "all") || name == kNoSplit) name += '_';
  // Two splits must not become one because their letters are not Latin.
  if (!std::ranges::all_of(split, [](char c) { return c > 0 && c < 0x7f; }))
    name += hash_text(split).substr(0, 8);
  return name;
}

std::string_view split_of_file_name(std::string_view name) { return name == kNoSplit ? "" : name; }

}  // namespace shardfs
