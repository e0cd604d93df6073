// as/pairs: 00000042.jpg beside 00000042.txt, 00000042.mask.png and 00000042.json.

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"
#include "media/content_type.h"
#include "tree/directories/names.h"
#include "tree/layouts/sample_text.h"
#include "tree/layouts/tool_layout.h"
#include "tree/layouts/view_parts.h"

namespace shardfs {
namespace {

std::optional<size_t> main_medium(const Scope& scope) {
  for (const MediaKind kind : {MediaKind::kImage, MediaKind::kAudio, MediaKind::kVideo}) {
    if (const auto column = media_column(scope, kind)) return column;
  }
  return std::nullopt;
}

// Whether a column is called after its files' extension, as those of tars and of pair=ext are.
bool is_named_by_extension(const Scope& scope, size_t column) {
  const std::string ending = "." + scope.column(column).name;
  if (scope.column(column).type != Type::kBytes) return false;
  if (!media_kind("file" + ending).empty() ||
      std::ranges::count(content_types(), ending.substr(1)) > 0)
    return true;
  const auto names = name_column_of(scope, column);
  const auto cursor = scope.set().cursor();
  return names && scope.set().size() > 0 && cursor->has(0, *names) &&
         extension_of(std::get<std::string_view>(cursor->value(0, *names))) == ending;
}

std::vector<SampleFile> pair_files(const Scope& scope) {
  const size_t medium = main_medium(scope).value();
  const auto caption = caption_column(scope);
  std::vector<SampleFile> kinds;
  std::set<std::string> taken;
  const auto add_whole = [&](size_t column, const std::string& ending) {
    if (!taken.insert(lower_case(ending)).second) return false;
    kinds.push_back({.column = column, .ending = ending, .is_whole_ending = true});
    return true;
  };
  const auto own_ending = [&](size_t column) { return "." + scope.column(column).name; };
  // The medium's extension may otherwise be any of its kind.
  const bool is_medium_fixed = media_kind_of(own_ending(medium)) != MediaKind::kOther;
  if (is_medium_fixed) {
    add_whole(medium, own_ending(medium));
  } else {
    kinds.push_back({.column = medium});
  }
  if (caption)
    add_whole(*caption, is_named_by_extension(scope, *caption) ? own_ending(*caption) : ".txt");
  for (const size_t column : scope.view->columns()) {
    if (column == medium || column == caption || !scope.column(column).is_blob()) continue;
    const bool may_clash =
        !is_medium_fixed && media_kind_of(own_ending(column)) == media_kind_in(scope, medium);
    if (may_clash || !is_named_by_extension(scope, column) ||
        !add_whole(column, own_ending(column)))
      kinds.push_back({.column = column, .ending = shorten(own_ending(column), 200)});
  }
  const auto scalars = other_scalars(scope, {caption ? scope.column(*caption).name : ""});
  if (scalars.empty()) return kinds;
  const auto as_json = [scalars](Cursor& cursor, Member member) {
    std::string json = "{";
    append_json_members(json, cursor, member.sample, scalars);
    return json + "}\n";
  };
  kinds.push_back({.text = as_json, .ending = taken.contains(".json") ? ".columns.json" : ".json"});
  return kinds;
}

std::string pairs_lack(const Scope& scope) {
  const auto blobs = std::ranges::count_if(scope.view->columns(), [&](size_t column) {
    return scope.column(column).type == Type::kBytes;
  });
  if (blobs < 2 && !caption_column(scope))
    return std::string("a second column of files, or ") + kLacksCaption;
  return main_medium(scope) ? "" : "a column of images, recordings or videos";
}

std::vector<std::string> pairs_left_out(const Scope& scope) {
  std::vector<std::string> notes = splits_not_held(scope);
  const auto members = scope.view->selection();
  const auto cursor = scope.set().cursor();
  for (const auto column : {main_medium(scope), caption_column(scope)}) {
    uint64_t lacking = 0;
    for (const Member member : *members)
      lacking += column && !cursor->has(member.sample, *column) ? 1 : 0;
    if (lacking > 0) {
      notes.push_back(fmt::format("{} without {}: that file is missing.",
                                  count_of(lacking, "sample"), scope.column(*column).name));
    }
  }
  return notes;
}

}  // namespace

const ToolLayout kPairsLayout = {
    "pairs",
    "Each sample's picture or recording beside its caption and its other files, for diffusion\n"
    "trainers and aligners. Its other numbers and strings are in its .json file.",
    pairs_lack,
    [](const Scope& scope, const std::string&, ToolFolder& top) {
      top.add_samples({scope, std::nullopt, pair_files(scope)});
    },
    pairs_left_out};

}  // namespace shardfs
