#include "formats/common/shard_names.h"

#include <fnmatch.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"
#include "io/archive_folder.h"
#include "io/location.h"

namespace shardfs {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kOf = "-of-";

// A path around one of the numbers in its last part.
struct NumberedPath {
  std::string_view before;
  std::string_view digits;
  std::string_view after;

  // The number whose digits end at `end`.
  NumberedPath(std::string_view path, size_t end)
      : before(path.substr(0, path.substr(0, end).find_last_not_of(kDigits) + 1)),
        digits(path.substr(before.size(), end - before.size())),
        after(path.substr(end)) {}

  std::string with(uint64_t number) const {
    return fmt::format("{}{:0{}}{}", before, number, digits.size(), after);
  }
};

// A name such as x-00003-of-00016.tar.
struct CountedShard {
  NumberedPath path;
  uint64_t number;
  uint64_t count;
  std::string_view rest;
};

std::optional<CountedShard> counted_shard(std::string_view path) {
  const size_t of = base_name(path).rfind(kOf);
  if (of == std::string_view::npos) return std::nullopt;
  const NumberedPath parts(path, path.size() - base_name(path).size() + of);
  const std::string_view rest = parts.after.substr(kOf.size());
  const std::string_view digits = rest.substr(0, rest.find_first_not_of(kDigits));
  const auto number = parse_integer<uint64_t>(parts.digits);
  const auto count = parse_integer<uint64_t>(digits);
  if (!number || !count) return std::nullopt;
  return CountedShard{parts, *number, *count, rest.substr(digits.size())};
}

[[noreturn]] void refuse_as_too_many() {
  refuse("a pattern names at most {} files", kMaxNamedFiles);
}

// What stands between two braces, spelled out; empty if it is neither a range nor a list.
std::vector<std::string> alternatives_in(std::string_view inside) {
  std::vector<std::string> all;
  if (inside.find(',') != std::string_view::npos) {
    for (const std::string_view part : split(inside, ',')) all.emplace_back(part);
    return all;
  }
  const size_t dots = inside.find("..");
  if (dots == std::string_view::npos) return all;
  const std::string_view from = inside.substr(0, dots);
  const std::string_view to = inside.substr(dots + 2);
  const auto first = parse_integer<uint64_t>(from);
  const auto last = parse_integer<uint64_t>(to);
  if (!first || !last) return all;
  const uint64_t steps = std::max(*first, *last) - std::min(*first, *last);
  if (steps >= kMaxNamedFiles) refuse_as_too_many();
  const auto is_padded = [](std::string_view end) { return end.size() > 1 && end[0] == '0'; };
  const size_t width = is_padded(from) || is_padded(to) ? std::max(from.size(), to.size()) : 1;
  for (uint64_t step = 0; step <= steps; ++step)
    all.push_back(fmt::format("{:0{}}", *first < *last ? *first + step : *first - step, width));
  return all;
}

std::vector<std::string> expand_braces(std::string_view pattern) {
  std::vector<std::string> paths = {""};
  while (!pattern.empty()) {
    const size_t close = pattern.find('}');
    const size_t open = close == std::string_view::npos ? close : pattern.rfind('{', close);
    std::vector<std::string> choices;
    if (open != std::string_view::npos)
      choices = alternatives_in(pattern.substr(open + 1, close - open - 1));
    const size_t end = std::min(close, pattern.size() - 1) + 1;
    const std::string_view before = pattern.substr(0, choices.empty() ? end : open);
    if (choices.empty()) choices.emplace_back();
    if (paths.size() * choices.size() > kMaxNamedFiles) refuse_as_too_many();
    std::vector<std::string> longer;
    for (const std::string& path : paths) {
      for (const std::string& choice : choices)
        longer.push_back(fmt::format("{}{}{}", path, before, choice));
    }
    paths = std::move(longer);
    pattern.remove_prefix(end);
  }
  return paths;
}

std::optional<FileList> files_beside(const std::string& path, std::string_view prefix,
                                     Context& context) {
  const std::string folder(parent_of(path));
  return list_files(folder.empty() ? "." : folder, prefix, context);
}

bool names_something(const std::string& path, Context& context) {
  return !is_url(path) &&
         (is_folder(path, context) ||
          !files_beside(path, base_name(path), context).value_or(FileList()).empty());
}

// Just the path, if it has no wildcard or nothing matches.
std::vector<std::string> expand_wildcards(const std::string& path, Context& context) {
  const std::string pattern(base_name(path));
  const std::string folder(parent_of(path));
  if (folder.find('*') != std::string::npos && !is_web_url(path) &&
      !names_something(path, context) && !is_folder(folder, context)) {
    refuse(
        "{}: only a path's last part may have a *; a folder is read to any depth, and the setting "
        "only='{}' chooses among its files",
        path, pattern);
  }
  const size_t wildcard = pattern.find_first_of("*?[");
  if (wildcard == std::string::npos || names_something(path, context)) return {path};
  const auto files = files_beside(path, std::string_view(pattern).substr(0, wildcard), context);
  if (!files) refuse("{}: the server lists no files; number them, as in x-{{000..127}}.tar", path);
  std::vector<std::string> paths;
  for (const ListedFile& file : *files) {
    if (::fnmatch(pattern.c_str(), file.name.c_str(), FNM_PERIOD | FNM_NOESCAPE) == 0)
      paths.push_back(join_path(parent_of(path), file.name));
  }
  sort_by_numbers(paths);
  return paths.empty() ? std::vector{path} : paths;
}

}  // namespace

bool names_file(const std::string& location, Context& context) {
  if (is_url(location) || place_in_archive(location, context))
    return file_size(location, context).has_value();
  return stat_path(location) && !is_folder(location, context);
}

void sort_by_numbers(std::vector<std::string>& names) {
  std::ranges::sort(names, [](const std::string& a, const std::string& b) {
    return ::strverscmp(a.c_str(), b.c_str()) < 0;
  });
}

std::vector<std::string> expand_patterns(const std::vector<std::string>& as_typed,
                                         Context& context) {
  std::vector<std::string> paths;
  for (const std::string& typed : as_typed) {
    const std::string spelling = safe_location(typed, context);
    const bool is_plain =
        spelling.find('{') == std::string::npos || names_something(spelling, context);
    const std::vector<std::string> spelled_out =
        is_plain ? std::vector{spelling}
                 : in_context(spelling, [&] { return expand_braces(spelling); });
    for (const std::string& path : spelled_out)
      std::ranges::move(expand_wildcards(path, context), std::back_inserter(paths));
  }
  return paths;
}

std::string series_of(std::string_view path) {
  const std::string_view name = base_name(path);
  std::string series(path.substr(0, path.size() - name.size()));
  for (const char c : name) {
    if (!is_digit(c) || !series.ends_with('0')) series += is_digit(c) ? '0' : c;
  }
  return series;
}

std::string_view stem_of_shard(std::string_view path) {
  return path.substr(0, path.find('.', path.size() - base_name(path).size()));
}

void require_one_generation(const std::vector<std::string>& paths) {
  constexpr size_t kHashDigits = 16;  // Hugging Face puts a hash of the shard after the count.
  // By what precedes the number and what follows the count: the count, and a shard of each number.
  std::map<std::string, std::pair<uint64_t, std::map<uint64_t, std::string_view>>> all;
  for (const std::string& path : paths) {
    const auto shard = counted_shard(path);
    if (!shard) continue;
    std::string_view rest = shard->rest;
    if (rest.starts_with('-') && rest.find_first_not_of("0123456789abcdef", 1) == kHashDigits + 1)
      rest.remove_prefix(kHashDigits + 1);
    auto& [count, numbers] = all[fmt::format("{}/{}", shard->path.before, rest)];
    if (numbers.empty()) count = shard->count;
    const auto twin = count == shard->count ? numbers.find(shard->number) : numbers.begin();
    if (twin != numbers.end()) {
      refuse(
          "{} and {} are of two uploads, which would repeat samples; remove the old shards, or "
          "name the others by a pattern",
          twin->second, path);
    }
    numbers[shard->number] = path;
  }
}

void require_all_shards(const std::vector<std::string>& paths) {
  struct CountedSeries {
    NumberedPath example;
    std::set<uint64_t> numbers = {};
  };
  // Not by what follows the count, where Hugging Face puts a hash of each shard.
  std::map<std::pair<std::string_view, uint64_t>, CountedSeries> all;
  for (const std::string& path : paths) {
    const auto shard = counted_shard(path);
    if (!shard) continue;
    all.try_emplace({shard->path.before, shard->count}, CountedSeries{shard->path})
        .first->second.numbers.insert(shard->number);
  }
  for (const auto& [key, series] : all) {
    const uint64_t count = key.second;
    if (series.numbers.size() >= count) continue;
    uint64_t missing = series.numbers.contains(count) ? 1 : 0;  // Some count from 1.
    while (series.numbers.contains(missing)) ++missing;
    fail(ENOENT,
         "{}: this shard of the set is missing; to read the {} of {} that are there, name them one "
         "by one",
         series.example.with(missing), series.numbers.size(), count);
  }
}

void require_no_gaps(const std::vector<std::string>& paths, Context& context) {
  struct SeriesGaps {
    std::string first_missing;
    std::string pattern;  // For those that are there.
    uint64_t missing = 0;
    uint64_t present = 1;
  };
  std::map<std::string, SeriesGaps> all;
  for (size_t i = 1; i < paths.size(); ++i) {
    const std::string series = series_of(paths[i]);
    if (series != series_of(paths[i - 1])) continue;
    const auto around_difference = [&](std::string_view path) {
      const size_t at = std::ranges::mismatch(paths[i - 1], paths[i]).in1 - paths[i - 1].begin();
      return NumberedPath(path, std::min(path.find_first_not_of(kDigits, at), path.size()));
    };
    const NumberedPath earlier = around_difference(paths[i - 1]);
    const auto from = parse_integer<uint64_t>(earlier.digits);
    const auto to = parse_integer<uint64_t>(around_difference(paths[i]).digits);
    if (!from || !to || *to <= *from) continue;
    SeriesGaps& own = all[series];
    ++own.present;
    if (own.missing == 0) {
      own.first_missing = earlier.with(*from + 1);
      own.pattern =
          fmt::format("{}*{}", earlier.before, earlier.after.empty() ? "" : extension_of(paths[i]));
    }
    own.missing += std::min<uint64_t>(*to - *from - 1, UINT32_MAX);
  }
  for (const auto& [name, series] : all) {
    // Numbers that lie far apart are offsets, times or the like, and count nothing.
    if (series.missing == 0 || series.missing > series.present) continue;
    // Spark writes no file for an empty partition, and says with _SUCCESS that it has finished.
    if (file_size(join_path(parent_of(series.first_missing), "_SUCCESS"), context)) continue;
    fail(ENOENT,
         "{}: this shard is missing, though there are later ones; to read those that are there, "
         "name them as '{}'",
         series.first_missing, series.pattern);
  }
}

}  // namespace shardfs
