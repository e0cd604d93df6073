#include "cli/copy_job.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/log.h"
#include "cli/progress_bar.h"
#include "cli/source.h"
#include "dataset/schema.h"
#include "dataset/unite.h"
#include "formats/as_bytes.h"
#include "formats/other_set.h"
#include "formats/registry.h"
#include "ingest/convert/convert.h"
#include "io/location.h"
#include "media/content_type.h"
#include "query/select.h"
#include "tree/core/extensions.h"

namespace shardfs {
namespace {

void require_same_types(const Dataset& part, const Dataset& earlier) {
  for (const Column& column : part.schema().columns) {
    const auto known = earlier.schema().find(column.name);
    if (!known || earlier.schema().columns[*known] == column) continue;
    refuse("{}: {} is {}, but {} in an earlier set", part.path(), column.name, describe(column),
           describe(earlier.schema().columns[*known]));
  }
}

// MindRecord sets whose columns differ are no union, but they merge where defaults fill the gaps,
// or where the new format has absent values. Null if they are alike, or of another format.
DatasetPtr open_unlike_sets(const std::vector<std::string>& as_typed) {
  const std::vector<std::string> paths = sets_in_any_format(as_typed);
  if (OtherSet::find(paths)) return nullptr;
  std::vector<DatasetPtr> parts;
  std::vector<const Dataset*> kinds;  // One part for each set of columns.
  std::set<std::string> shards;       // A pattern names a set once for each of its files.
  for (const std::string& path : paths) {
    if (is_companion(base_name(path)) || shards.contains(resolve_location(path))) continue;
    DatasetPtr part = open_dataset({path});
    const size_t known = shards.size();
    for (const ShardFacts& shard : part->shard_facts()) shards.insert(shard.path);
    if (shards.size() == known) continue;
    const auto is_alike = [&](const Dataset* kind) {
      return same_columns(kind->schema(), part->schema());
    };
    if (std::ranges::none_of(kinds, is_alike)) {
      for (const Dataset* kind : kinds) require_same_types(*part, *kind);
      kinds.push_back(part.get());
    }
    parts.push_back(std::move(part));
  }
  if (kinds.size() < 2) return nullptr;
  std::string path = parts[0]->path();
  return unite(std::move(path), std::move(parts));
}

const Format* format_of_copy(const Arguments& arguments) {
  const auto to = arguments.settings.find("to");
  return to == arguments.settings.end() ? nullptr : format_to_write(to->second);
}

}  // namespace

CopyJob open_copy_job(const Arguments& arguments) {
  require_no_edits_in_mounts(arguments.sets);
  const bool may_differ =
      arguments.sets.size() > 1 && (arguments.settings.contains("default") || converts(arguments));
  Source source = {may_differ ? open_unlike_sets(arguments.sets) : nullptr, arguments.steps};
  if (source.set) {
    source.set = with_arrays_as_bytes(source.set, arguments.as_bytes);
  } else {
    source = open_source(arguments, arguments.steps);
    // What MindRecord warns of, an index, a copy leaves behind.
    if (dynamic_cast<const ShardSet*>(source.stored.get()) == nullptr) {
      for (const std::string& warning : source.set->warnings()) log_line(warning);
    }
  }
  Selected selected = select_with_progress(source.set, source.steps);
  CopyJob job{selected.set,
              {{}, std::move(selected.columns), arguments.drop, arguments.update, {}}};
  job.request.samples.reserve(selected.members.size());
  for (const Member& member : selected.members) job.request.samples.push_back(member.sample);
  return job;
}

bool converts(const Arguments& arguments) { return format_of_copy(arguments) != nullptr; }

Report convert_copy(CopyJob job, const std::string& path, const Arguments& arguments) {
  const Dataset& source = *job.source;
  ConvertTarget target{path, format_of_copy(arguments), arguments.overwrite};
  const Extensions extensions(source.schema());
  for (const size_t column : job.request.columns) {
    const bool is_bytes = source.schema().columns[column].type == Type::kBytes;
    const std::string_view agreed = is_bytes ? extensions.shared(source, column) : "";
    target.extensions.emplace_back(agreed == kUnknownExtension ? "" : agreed);
  }
  ProgressBar bar;
  job.request.commit = {
      path, parse_settings(arguments.settings), {}, false, arguments.dry_run, bar.progress()};
  return convert_set(target, source, std::move(job.request));
}

}  // namespace shardfs
