#include "formats/open_dataset.h"

#include <algorithm>
#include <set>
#include <span>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/log.h"
#include "base/text.h"
#include "dataset/wrappers/concat.h"
#include "formats/common/set_name.h"
#include "formats/common/shard_names.h"
#include "formats/given_sets.h"
#include "formats/registry.h"
#include "formats/resolve/archives.h"
#include "formats/resolve/file_roles.h"
#include "formats/resolve/format_runs.h"
#include "formats/resolve/named_files.h"
#include "formats/resolve/path_columns.h"
#include "io/crypt/crypt.h"

namespace shardfs {
namespace {

// Archives are read as one folder, which may not show the splits that their names or a README give.
void require_splits_kept(const Dataset& set, const FolderChoice& choice) {
  std::set<std::string> splits;
  for (const FoundFile& file : choice.files) {
    if (!file.is_archive()) continue;
    if (!choice.provenance.config.empty() || !split_word_of(file.split).empty())
      splits.insert(file.split);
  }
  if (splits.size() < 2 || set.schema().find(kSplitColumnName)) return;
  refuse(
      "{}: its archives are of the splits {}, which their folders do not tell apart; name those "
      "of one split",
      set.path(), some_of({splits.begin(), splits.end()}));
}

// Null unless a card records the same columns for every file.
const Schema* common_recorded_types(const ShardList& files) {
  const Schema* first = files[0].recorded_types.get();
  const auto agrees = [&](const FoundFile& file) {
    const Schema* own = file.recorded_types.get();
    return own == first || (own != nullptr && own->columns == first->columns);
  };
  return first != nullptr && std::ranges::all_of(files, agrees) ? first : nullptr;
}

// What the paths start with, less a part of their number.
std::string common_start(const ShardList& files) {
  std::string start = files[0].path;
  if (files.size() == 1) return start;
  for (const FoundFile& file : files)
    start.erase(std::ranges::mismatch(start, file.path).in1, start.end());
  start.resize(start.find_last_not_of("0123456789") + 1);
  start.resize(start.find_last_not_of("-_./") + 1);
  return start.empty() ? "/" : start;
}

// Says why what was found is no set.
[[noreturn]] void fail_as_no_set(const std::string& spelling, const ShardList& files,
                                 Context& context) {
  if (!files.empty()) {
    const FoundFile& file = files[0];
    if (file.obstacle) rethrow(*file.obstacle);
    refuse_if_encrypted(*file.bytes);
    // A server that is not S3 may answer any GET with a page. Only a listing shows that, and
    // throws.
    if (is_s3_url(file.path))
      list_files(std::string(parent_of(file.path)), base_name(file.path), context);
    if (file.is_empty()) refuse("{}: the file is empty", file.path);
    if (is_text_table_name(file.path)) {
      refuse(
          "{}: it holds no rows; JSON must be an array of objects, or have an object on each line",
          file.path);
    }
    std::vector<std::string> titles;
    for (const Format* format : formats_of(context)) {
      if (!format->takes_folders && !format->has_base) titles.emplace_back(format->title);
    }
    refuse("{}: not of any format that shardfs reads ({})", file.path, join(titles, ", "));
  }
  if (is_url(spelling) || !stat_path(spelling)) fail_no_such_set(spelling, context);
  fail(ENOENT, "{}: no set is there", spelling);
}

// Fills in the formats that are not known yet. Returns what those spellings lead to.
std::vector<FolderChoice> choose_unclaimed(const std::vector<std::string>& spellings,
                                           std::vector<const Format*>& formats,
                                           const SettingTexts& settings, Context& context) {
  std::vector<std::string> unclaimed;
  for (size_t nth = 0; nth < spellings.size(); ++nth) {
    if (formats[nth] == nullptr) unclaimed.push_back(spellings[nth]);
  }
  if (unclaimed.empty()) return {};
  std::vector<FolderChoice> each = choose_each(unclaimed, settings, context);
  for (size_t nth = 0, next = 0; nth < spellings.size() && spellings.size() > 1; ++nth) {
    if (formats[nth] == nullptr)
      formats[nth] = format_of_choice(spellings[nth], each[next++], context);
  }
  return each;
}

const Format kMixedFormats = {
    .key = "mixed", .title = "a union of several formats", .recognises = nullptr, .open = nullptr};

std::vector<std::string> expand_each(const std::vector<std::string>& as_typed, Context& context,
                                     std::vector<uint32_t>& typed_at) {
  std::vector<std::string> spellings;
  for (uint32_t nth = 0; nth < as_typed.size(); ++nth) {
    std::ranges::move(expand_patterns({as_typed[nth]}, context), std::back_inserter(spellings));
    typed_at.resize(spellings.size(), nth);
  }
  return spellings;
}

}  // namespace

FoundSet::FoundSet(const std::vector<std::string>& as_typed, const SettingTexts& settings,
                   Context& context)
    : context_(context),
      archives_(open_archives_around(as_typed, context_)),
      spellings_(expand_each(as_typed, context_, typed_at_)) {
  const auto first = std::ranges::find_if_not(
      spellings_, [](const std::string& spelling) { return is_companion(base_name(spelling)); });
  const Format* claimer =
      archives_.empty() ? claimer_of(first != spellings_.end() ? *first : spellings_[0], context_)
                        : nullptr;
  std::vector<const Format*> formats(spellings_.size(), claimer);
  if (claimer != nullptr && spellings_.size() > 1)
    formats = claimed_among(spellings_, *claimer, context_);
  std::vector<FolderChoice> each = choose_unclaimed(spellings_, formats, settings, context_);
  if (split_by_format(formats, settings)) return;
  format_ = claimer;
  if (claimer != nullptr) return;
  choice_ = choose_one_format(spellings_, std::move(each), settings, context_);
  look_into_archives(choice_, settings, context_, archives_);
  take_loose_folder(choice_, context_);
  for (const FoundFile& file : choice_.files) {
    if (format_ == nullptr || file.is_archive()) format_ = file.format;
  }
}

bool FoundSet::split_by_format(const std::vector<const Format*>& formats,
                               const SettingTexts& settings) {
  std::vector<size_t> starts = starts_of_runs(spellings_, formats);
  if (starts.size() == 1) return false;
  starts.push_back(spellings_.size());
  for (size_t nth = 0; nth + 1 < starts.size(); ++nth) {
    const auto own = std::span(spellings_).subspan(starts[nth], starts[nth + 1] - starts[nth]);
    parts_.emplace_back(std::vector(own.begin(), own.end()), settings, context_);
  }
  format_ = &kMixedFormats;
  return true;
}

const Format& FoundSet::format() const {
  if (!exists()) fail_as_no_set(spellings_[0], choice_.files, context_);
  return *format_;
}

DatasetPtr FoundSet::open(const OpenOptions& options) const {
  if (is_mixed()) return open_parts(options);
  if (exists() && options.settings.contains("config") && choice_.provenance.config.empty() &&
      options.settings.at("config") != "default") {
    refuse("{}: there is no config {}, as no README.md lists any there", spellings_[0],
           quote(options.settings.at("config")));
  }
  DatasetPtr set = format().claims != nullptr ? open_claimed({options, &context_})
                                              : open_listed({options, &context_});
  if (has_key(context_) && !options.allows_plain && !format_->has_base) {
    for (ShardFacts& shard : set->shard_facts()) {
      while (const auto place = place_in_archive(shard.path, context_))
        shard.path = place->location;
      require_encrypted(shard.path, context_);
    }
  }
  // Archives are read as one folder, and so are one set.
  if (format_->as_folder == nullptr) note_given_sets(set, spellings_, typed_at_, options);
  return set;
}

void FoundSet::require_changeable() const {
  if (!exists() || format_->can_change) return;
  fail(EROFS,
       "{}: the set is {}, which is only read; `shardfs fork` makes a set that stands for it and "
       "takes commits, and `shardfs copy` writes new shards",
       path(), format_->title);
}

std::vector<std::string> FoundSet::listed_shards() const {
  std::vector<std::string> paths;
  if (format().claims != nullptr || format().takes_folders) return paths;
  for (const FoundFile& file : choice_.files) paths.push_back(file.path);
  return paths;
}

void FoundSet::keep_shards(const std::vector<size_t>& positions) {
  ShardList kept;
  for (const size_t position : positions) kept.push_back(choice_.files.at(position));
  choice_.files = std::move(kept);
}

std::string FoundSet::path() const {
  if (is_mixed()) return parts_[0].path();
  if (choice_.files.empty()) return resolve_location(spellings_[0], context_);
  return spellings_.size() == 1 ? resolve_location(spellings_[0], context_)
                                : common_start(choice_.files);
}

DatasetPtr FoundSet::open_parts(const OpenOptions& options) const {
  const auto has_config = [](const FoundSet& part) {
    return !part.choice_.provenance.config.empty();
  };
  std::vector<DatasetPtr> sets;
  Provenance chosen;
  for (const FoundSet& part : parts_) {
    OpenOptions own = options;
    own.named_sets.clear();
    if (!has_config(part) && std::ranges::any_of(parts_, has_config)) own.settings.erase("config");
    const Provenance& found = sets.emplace_back(part.open(own))->provenance();
    chosen.settings.insert(found.settings.begin(), found.settings.end());
    chosen.left.insert(chosen.left.end(), found.left.begin(), found.left.end());
  }
  for (const std::string& spelling : spellings_)
    chosen.named.push_back(resolve_location(spelling, context_));
  const std::string first = sets[0]->path();
  const auto set = std::make_shared<Concat>(first, std::move(sets), std::vector<std::string>());
  chosen.features = set->provenance().features;
  set->set_provenance(std::move(chosen));
  note_given_sets(set, spellings_, typed_at_, options);
  return set;
}

DatasetPtr FoundSet::open_claimed(OpenRequest request) const {
  request.spellings = spellings_;
  try {
    return format_->open(request);
  } catch (const Error& error) {
    // The cause may be a mixture of formats, which the format cannot name.
    const bool may_be_mixed = error.kind() == Error::Kind::kRefused || error.code() == ENOENT;
    if (may_be_mixed && spellings_.size() > 1) {
      choose_one_format(spellings_, choose_each(spellings_, request.settings, context_),
                        request.settings, context_);
    }
    throw;
  }
}

DatasetPtr FoundSet::open_listed(OpenRequest request) const {
  const ShardList& files = choice_.files;
  request.path = format_->takes_folders ? files[0].path : path();
  if (format_->takes_folders && files.size() > 1)
    refuse("{}: a folder of loose files is opened alone; name one that holds all", request.path);
  request.threads = opening_threads(files[0].path);
  request.spellings = spellings_;
  Provenance provenance = choice_.provenance;
  for (const auto& [key, text] : request.settings)
    provenance.settings[key] = safe_location(text, context_);  // Anyone may read info.json.
  request.settings.insert(choice_.settings.begin(), choice_.settings.end());
  for (const FoundFile& file : files) {
    if (file.bytes) request.shards.push_back(file.bytes);
    if (file.bytes) request.features.push_back(file.features);
    // It has chosen among a folder's files, and is not about what they hold.
    if (!file.below.empty()) request.settings.erase("only");
  }
  DatasetPtr set = format_->open(request);
  if (!set->exists()) refuse("{}: it has no sample that would tell its columns", request.path);
  const Schema* types = common_recorded_types(files);
  if (types != nullptr) set = with_recorded_types(set, *types);
  for (const std::string& warning : choice_.warnings) log_line(warning);
  const bool is_archive = format_->as_folder != nullptr;
  if (is_archive) require_splits_kept(*set, choice_);
  auto columns = is_archive ? std::vector<PathColumn>() : path_columns(files);
  if (!columns.empty() || format_->takes_folders || !archives_.empty() ||
      provenance.settings.contains("only") || !provenance.config.empty() || types != nullptr) {
    for (const std::string& spelling : spellings_)
      provenance.named.push_back(resolve_location(spelling, context_));
  }
  std::ranges::copy(set->provenance().left, std::back_inserter(provenance.left));
  provenance.features = set->provenance().features;
  if (types != nullptr) provenance.features.is_recorded = true;
  provenance.features.has_implied_split = !columns.empty() &&
                                          columns.back().column.name == kSplitColumnName &&
                                          !set->schema().find(kSplitColumnName);
  // Nothing else has the new set yet.
  std::const_pointer_cast<Dataset>(set)->set_provenance(std::move(provenance));
  return with_path_columns(std::move(set), std::move(columns));
}

}  // namespace shardfs
