#include "ingest/commit.h"

#include <algorithm>

#include <set>
#include "base/fail.h"
#include "base/files/path.h"
#include "dataset/schema.h"
#include "dataset/wrappers/overlay.h"
#include "formats/fork/fork.h"
#include "ingest/folders/file_kind.h"
#include "ingest/plan.h"
#include "media/content_type.h"
#include "store/folder/folder_store.h"
#include "store/set_files.h"

#include "base/text.h"
#include "formats/stored/stored_set.h"
#include "io/location.h"

namespace shardfs {
namespace {

void require_usable(const Settings& given, const Dataset& set) {
  if (given.classes == kMergeClasses)
    refuse("classes=merge is for `shardfs copy`; write a list of that name as ./merge");
  for (const auto& entry : given.defaults) {
    if (!set.exists() || find_ignoring_case(set.schema(), entry.first)) continue;
    in_context("default", [&] { require_column(set.schema(), entry.first); });
  }
}

void require_writable(Store& target, const CommitRequest& request) {
  if (!request.is_dry_run) target.refresh();
  if (const std::string reason = target.set()->read_only_reason(); !reason.empty())
    fail(EROFS, "{}", reason);
}

Receipt receipt_for(const Plan& plan, const CommitRequest& request) {
  const Listing& listing = plan.listing;
  if (!listing.is_staging()) return {};
  const Reasons left_out = plan.left_out();
  Receipt receipt{request.source, {}, {}};
  if (!request.keeps_folders)
    receipt.folders.assign(listing.folders.rbegin(), listing.folders.rend());
  receipt.files.reserve(listing.files.size());
  for (const StagedFile& file : listing.files) {
    if (left_out.contains(file.path) || plan.contents.passed_over.contains(file.path)) continue;
    receipt.files.push_back(file);
    // A sample's folder is spent with its files, and nothing more is on its way into it.
    const std::string_view folder = parent_of(file.path);
    if (request.keeps_folders && folder.starts_with(kSamplesFolder) &&
        (receipt.folders.empty() || receipt.folders.back() != folder)) {
      receipt.folders.emplace_back(folder);
    }
  }
  return receipt.files.empty() && receipt.folders.empty() ? Receipt{} : receipt;
}

// The rest of the pipeline: classify, plan, write and report.
Report commit_listing(Store& target, const Listing& listing, CommitRequest request) {
  const StoredSetPtr set = target.set();
  require_usable(request.settings, *set);
  request.settings = settings_for(*set, request.settings);
  const DatasetPtr edited = request.changes.empty() ? nullptr : with_delta(set, request.changes);
  const Dataset& samples = edited ? *edited : *set;
  const Contents contents = classify(listing, samples, request.settings);
  request.settings.shape = contents.shape;
  const Plan plan({listing, contents, *set, samples, request.settings, request.progress});
  request.settings.table.set_has_decimal_commas |= plan.tables.has_decimal_commas;

  Report report = blank_report(*set, request.is_dry_run);
  report.ignored = listing.ignored;
  report.passed_over.assign(contents.passed_over.begin(), contents.passed_over.end());
  report.class_source = contents.class_source;
  report.notes = contents.notes;
  std::ranges::copy(plan.tables.notes, std::back_inserter(report.notes));
  Receipt receipt = receipt_for(plan, request);
  if (!request.spent_files.empty()) {
    receipt.directory = request.source;
    std::ranges::copy(request.spent_files, std::back_inserter(receipt.files));
    std::ranges::sort(receipt.files, {}, &StagedFile::path);
  }
  const auto left_out = [&] {
    std::vector<LeftOut> files;
    for (const auto& [path, reason] : plan.left_out()) files.push_back({path, reason});
    return files;
  };
  // A file may still change or vanish while it is read, so this runs before and after that.
  const auto require_whole = [&] {
    if (request.old_set.exists())
      require_whole_result(request.old_set, plan.rows.size(), left_out());
  };
  require_whole();
  commit_to(target, request,
            {.delta = edited ? &request.changes : nullptr,
             .rows = &plan.rows,
             .after_reading = require_whole,
             .new_set = {.schema = plan.lacks_set ? Schema() : plan.schema,
                         .features = plan.tables.features},
             .receipt = std::move(receipt)},
            report);
  plan.files->describe(report);
  std::ranges::move(left_out(), std::back_inserter(report.rejected));
  return report;
}

std::string comparable_path(const std::string& path) {
  return is_url(path) ? path : real_path(path);
}

std::set<std::string> shard_paths_of(const OldSet& old) {
  std::set<std::string> paths;
  for (const std::string& shard : old.shards) paths.insert(comparable_path(shard));
  return paths;
}

// Whether the copy starts with all of the old set's samples, in their order.
bool keeps_samples(const OldSet& old, const Dataset& source, const std::vector<uint32_t>& samples) {
  std::set<std::string> unread = shard_paths_of(old);
  uint64_t count = 0;
  for (const ShardFacts& shard : source.shard_facts()) {
    if (!shard.damage.empty() || unread.erase(comparable_path(shard.path)) == 0) break;
    count += shard.samples;
  }
  if (!unread.empty() || samples.size() < count) return false;
  for (uint32_t sample = 0; sample < count; ++sample) {
    if (samples[sample] != sample) return false;
  }
  return true;
}

}  // namespace

Listing staged_files(const SetName& set, const std::string& staging) {
  Listing listing = scan_staging(staging);
  const std::vector<StagedFile> taken = taken_files(set, staging);
  std::erase_if(listing.files, [&](const StagedFile& file) {
    const auto found = std::ranges::lower_bound(taken, file.path, {}, &StagedFile::path);
    if (found == taken.end() || *found != file) return false;
    listing.obstacles.erase(file.path);
    listing.unfinished.erase(file.path);
    return true;
  });
  return listing;
}

Report commit_staging(Store& target, const CommitRequest& request) {
  require_writable(target, request);
  Listing listing = staged_files(target.set()->name(), request.source);
  for (const std::string& path : request.open_files) {
    if (listing.find(path)) listing.obstacles[path] = "it is open for writing";
  }
  return commit_listing(target, listing, request);
}

Report pack(Store& target, const CommitRequest& request) {
  Context& context = target.set()->context();
  const Listing listing =
      scan_source(request.source, target.set()->name(), context, request.progress);
  if (listing.files.empty() && !target.set()->exists())
    refuse("{}: there are no files to pack", safe_location(request.source, context));
  return commit_listing(target, listing, request);
}

Report commit_changes(Store& target, const CommitRequest& request) {
  require_writable(target, request);
  Report report = blank_report(*target.set(), request.is_dry_run);
  commit_to(target, request, {.delta = &request.changes}, report);
  return report;
}

Report revert(Store& target, std::optional<uint64_t> commit, CommitRequest request) {
  require_writable(target, request);
  const uint64_t last = target.set()->last_commit();
  if (!commit && last == 1) refuse("{}: there is no commit before the last", target.set()->path());
  const uint64_t wanted = commit.value_or(last - 1);
  if (request.message.empty()) request.message = fmt::format("revert to commit {}", wanted);
  Report report = blank_report(*target.set(), request.is_dry_run);
  commit_to(target, request, {.restores = wanted}, report);
  if (!report.commit && report.rejected.empty())
    report.notes.push_back(fmt::format("the set already is as commit {} left it", wanted));
  return report;
}

void commit_to(Store& target, const CommitRequest& request, Commit commit, Report& report) {
  const std::string& compression = request.settings.compression;
  if (!compression.empty() && compression != "none" && !is_folder_of_shards(*target.set()))
    refuse("compression is for a folder of shards, so give `to` as well, such as parquet");
  commit.new_set.layout = request.settings.layout;
  commit.new_set.compression = request.settings.compression;
  commit.new_set.asked_index = request.settings.index;
  commit.new_set.remembered_settings = settings_to_remember(request.settings);
  for (const auto& [name, label] : request.settings.class_list.value_or(ClassList()))
    commit.new_set.listed_classes.emplace(label, name);
  commit.extension_for = [](std::string_view bytes) {
    return extension_for(bytes.substr(0, kContentProbe));
  };
  commit.message = request.message;
  commit.is_dry_run = request.is_dry_run;
  commit.progress = request.progress;
  CommitResult result = target.commit(commit);

  // A copy has counted by itself what it drops and changes.
  if (!result.dropped)
    std::tie(result.dropped, result.changed) = std::tie(report.dropped, report.changed);
  static_cast<CommitCounts&>(report) = result;
  for (auto& [name, reason] : result.unrestored)
    report.rejected.push_back({fmt::format("{:08}", name), std::move(reason)});
  std::ranges::move(result.notes, std::back_inserter(report.notes));
}

void require_whole_result(const OldSet& old, uint64_t samples,
                          const std::vector<LeftOut>& left_out) {
  if (!old.exists()) return;
  if (!left_out.empty()) {
    refuse(
        "{}: not overwritten, as the new set would lack {}{}: {}; mend that, or write to another "
        "name to get the rest",
        old.shown_path, left_out[0].file,
        left_out.size() > 1 ? fmt::format(" and {} more", left_out.size() - 1) : "",
        left_out[0].reason);
  }
  if (samples > 0) return;
  refuse(
      "{}: not overwritten, as the new set would have no samples; an empty set needs another name",
      old.shown_path);
}

bool is_read_from(const OldSet& old, const Dataset& source) {
  if (!old.exists()) return false;
  const std::set<std::string> paths = shard_paths_of(old);
  return std::ranges::any_of(source.shard_facts(), [&](const ShardFacts& shard) {
    return paths.contains(comparable_path(shard.path));
  });
}

void require_nothing_lost(const OldSet& old, const Dataset& source,
                          const std::vector<uint32_t>& samples, bool changes_values) {
  if (!is_read_from(old, source)) return;
  for (const Dataset* origin : source.origins()) {
    if (!is_fork(origin->path(), source.context())) continue;
    refuse("{}: it is the base of {}, which would be lost with it; copy the fork to another name",
           old.shown_path, origin->path());
  }
  // The set is opened anew, as a commit may have come since the source was.
  if (!stored_origins(source).empty() && open_stored(old.shards)->has_past()) {
    refuse(
        "{}: written anew in its own place, the set would lose its history; copy it to another "
        "name, or change it with `shardfs edit` or `shardfs revert`",
        old.shown_path);
  }
  const bool has_samples = keeps_samples(old, source, samples);
  if (has_samples && !changes_values) return;
  refuse(
      "{}: written anew in its own place, the set would {}, with no way back; copy it to another "
      "name",
      old.shown_path, has_samples ? "lose values" : "lose samples or give them other names");
}

}  // namespace shardfs
