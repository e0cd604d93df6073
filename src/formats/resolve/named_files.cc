#include "formats/resolve/named_files.h"

#include <algorithm>
#include <cctype>
#include <functional>
#include <set>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/parallel.h"
#include "base/text.h"
#include "formats/common/set_name.h"
#include "formats/common/shard_names.h"
#include "formats/registry.h"
#include "formats/resolve/file_roles.h"
#include "io/location.h"

namespace shardfs {
namespace {

bool has_number_after(std::string_view name, std::string_view prefix) {
  const size_t next = name.find_first_not_of("-_.", prefix.size());
  return next != std::string::npos && is_digit(name[next]);
}

// `train` means train-000.tar before train-extra-000.tar, and never training.tar.
std::vector<std::string> with_prefix(std::vector<std::string> names, std::string_view prefix) {
  const auto is_letter = [](char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0; };
  std::erase_if(names, [&](const std::string& name) {
    return is_letter(prefix.back()) && is_letter(name[prefix.size()]);
  });
  const auto is_numbered = [&](const std::string& name) { return has_number_after(name, prefix); };
  if (std::ranges::any_of(names, is_numbered)) std::erase_if(names, std::not_fn(is_numbered));
  return names;
}

FolderChoice choose_by_prefix(const SetName& set, const SettingTexts& settings) {
  Context& context = *set.context;
  std::vector<std::string> all;
  for (ListedFile& file : list_files(set.directory, set.name, context).value_or(FileList()))
    all.push_back(std::move(file.name));
  const std::vector<std::string> names = with_prefix(all, set.name);
  // A prefix that reaches into the number picks some shards on purpose.
  const auto picks_some = [&](const std::string& name) {
    return is_digit(set.name.back()) && is_digit(name[set.name.size()]);
  };
  FolderChoice choice = choose_among(set.directory, names, std::ranges::none_of(names, picks_some),
                                     settings, context);
  choice.loose_folder.clear();
  const auto numbered =
      std::ranges::find_if(all, [&](const std::string& name) { return set.could_own(name); });
  // It is no shard, but the user means it, and is to learn what is wrong with it.
  if (choice.files.empty() && numbered != all.end()) {
    choice.files = {{set.file(*numbered)}};
    identify(choice.files, context);
  }
  return choice;
}

// For a spelling that names no file.
FolderChoice choose_at(const std::string& spelling, const SettingTexts& settings,
                       Context& context) {
  const std::string path = resolve_location(spelling, context);
  const SetName set = SetName::split(path, context);
  FolderChoice choice;
  if (is_folder(path, context))
    choice = choose_in_folder(is_url(path) ? path : real_path(path), settings, context);
  if (choice.files.empty() && set.may_be_file(spelling)) {
    FolderChoice by_prefix = choose_by_prefix(set, settings);
    // `train` beside train.csv or train.tar means the folder, but beside train-0.tar the shards.
    // train.mindrecord0 is of a set that has another name.
    const auto is_sharded = [&](const FoundFile& file) {
      const std::string_view name = base_name(file.path);
      if (file.is_claimed()) return set.could_own(name);
      return std::ranges::count(all_formats(), file.format) > 0 &&
             (has_number_after(name, set.name) || name.find("-of-") != std::string_view::npos);
    };
    if (choice.loose_folder.empty() || std::ranges::any_of(by_prefix.files, is_sharded))
      return by_prefix;
  }
  take_loose_folder(choice, context);
  return choice;
}

// A shell's * brings along what lies beside the shards. First go the files that never hold samples,
// and then the notes, unless they are tables like the rest.
void leave_what_came_along(FolderChoice& all) {
  const auto leave = [&](const auto& reason_of) {
    const auto stays = [&](const FoundFile& file) {
      return !file.below.empty() || !file.bytes || reason_of(file).empty();
    };
    if (std::ranges::none_of(all.files, stays)) return;
    std::erase_if(all.files, [&](const FoundFile& file) {
      if (!stays(file)) all.provenance.leave(file.path, reason_of(file));
      return !stays(file);
    });
  };
  leave([](const FoundFile& file) {
    return file.has_base() ? "" : known_role(base_name(file.path));
  });
  const bool are_tables = std::ranges::all_of(all.files, [](const FoundFile& file) {
    return file.format == nullptr || is_text_table_name(file.path);
  });
  leave([&](const FoundFile& file) -> std::string_view {
    const bool is_shard = file.format != nullptr && (are_tables || !is_text_table_name(file.path));
    return is_note_name(file.path) && !is_shard && !file.is_lfs_pointer ? "note or script" : "";
  });
}

// A table may have any name, so its format is asked about the files that are no set otherwise.
void offer_unrecognised(ShardList& files, const SettingTexts& settings, Context& context) {
  const auto is_unrecognised = [](const FoundFile& file) {
    return file.format == nullptr && file.below.empty() && file.bytes && !file.obstacle;
  };
  if (!std::ranges::all_of(files, is_unrecognised)) return;
  for (FoundFile& file : files) {
    for (const Format* format : formats_of(context)) {
      if (format->takes_named && format->takes_named(file.bytes, settings)) file.format = format;
    }
    if (file.format == nullptr && !file.is_empty()) return;
  }
}

}  // namespace

void take_loose_folder(FolderChoice& choice, Context& context) {
  for (const Format* format : formats_of(context)) {
    if (format->takes_folders && !choice.loose_folder.empty())
      choice.files = {{.path = choice.loose_folder, .format = format}};
  }
}

std::vector<FolderChoice> choose_each(const std::vector<std::string>& spellings,
                                      const SettingTexts& settings, Context& context) {
  std::vector<std::string> paths(spellings.size());
  parallel_for(spellings.size(), opening_threads(spellings[0]), [&](size_t i) {
    std::string path = resolve_location(spellings[i], context);
    if (!spellings[i].ends_with('/') && names_file(path, context)) paths[i] = std::move(path);
  });
  ShardList named;
  for (const std::string& path : paths) {
    if (!path.empty()) named.push_back({path});
  }
  identify(named, context);
  std::vector<FolderChoice> choices;
  auto next = named.begin();
  for (size_t i = 0; i < spellings.size(); ++i) {
    choices.push_back(paths[i].empty() ? choose_at(spellings[i], settings, context)
                                       : FolderChoice{{std::move(*next++)}});
  }
  return choices;
}

FolderChoice choose_one_format(const std::vector<std::string>& spellings,
                               std::vector<FolderChoice> each, const SettingTexts& settings,
                               Context& context) {
  FolderChoice all;
  std::set<std::string> seen;
  const std::string* fruitless = nullptr;
  for (size_t i = 0; i < each.size() && each.size() > 1; ++i) {
    if (each[i].files.empty() && fruitless == nullptr) fruitless = &spellings[i];
    std::erase_if(each[i].files,
                  [&](const FoundFile& file) { return !seen.insert(file.path).second; });
    // Splits are told apart only where one name has brought in several.
    for (FoundFile& file : each[i].files) {
      if (!file.has_own_split) file.split.clear();
    }
    all.add(std::move(each[i]));
  }
  if (each.size() == 1) all = std::move(each[0]);
  leave_what_came_along(all);
  offer_unrecognised(all.files, settings, context);
  const FoundFile* example = example_among(all.files);
  if (example == nullptr) return all;
  if (fruitless != nullptr) {
    fail(ENOENT, "{}: no {} shard is there, to go with {}", *fruitless, example->format->title,
         example->path);
  }
  require_one_format(all.files,
                     "one may describe the other, so name the shards of one format, as a pattern "
                     "does, or their folder");
  return all;
}

}  // namespace shardfs
