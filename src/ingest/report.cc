#include "ingest/report.h"

#include "base/json.h"
#include "base/text.h"
#include "formats/fork/fork_set.h"

namespace shardfs {
namespace {

// JSON cannot hold a name that is not UTF-8.
std::string as_text(const std::string& text) { return is_utf8(text) ? text : percent_encode(text); }

Json text_list(const std::vector<std::string>& texts) {
  Json list = Json::array();
  for (const std::string& text : texts) list.push_back(as_text(text));
  return list;
}

Json file_list(const std::vector<LeftOut>& files) {
  Json list = Json::array();
  for (const LeftOut& entry : files) {
    list.push_back({{"file", as_text(entry.file)}, {"reason", as_text(entry.reason)}});
  }
  return list;
}

Json split_counts(const Report& report) {
  std::map<std::string, uint64_t> splits;
  for (const auto& [key, samples] : report.classes.counts()) splits[key.split] += samples;
  return splits;
}

Json class_list(const Report& report) {
  std::map<std::string, std::map<std::string, uint64_t>> classes;
  for (const auto& [key, samples] : report.classes.counts())
    classes[key.name][key.split] += samples;
  const auto labels = report.classes.labels();
  Json list = Json::array();
  for (const auto& [name, splits] : classes) {
    uint64_t added = 0;
    for (const auto& [split_name, samples] : splits) added += samples;
    list.push_back({{"name", name},
                    {"label", labels.contains(name) ? Json(labels.at(name)) : Json()},
                    {"new", report.new_classes.contains(name)},
                    {"added", added},
                    {"splits", splits}});
  }
  return list;
}

}  // namespace

Report blank_report(const StoredSet& set, bool is_dry_run) {
  Report report;
  report.set = set.name().path();
  report.is_dry_run = is_dry_run;
  report.samples = set.size();
  report.shards = set.shard_count();
  report.is_fork = dynamic_cast<const ForkSet*>(&set) != nullptr;
  return report;
}

Json report_json(const Report& report) {
  Json json = {{"set", as_text(report.set)},
               {"dry_run", report.is_dry_run},
               {"added", report.added},
               {"bytes", report.bytes},
               {"already_present", report.already_present},
               {"samples", report.samples},
               {"shards", report.shards},
               {"splits", split_counts(report)},
               {"classes", class_list(report)},
               {"class_from", as_text(report.class_source)},
               {"odd", file_list(report.odd)},
               {"rejected", file_list(report.rejected)},
               {"ignored", text_list(report.ignored)},
               {"passed_over", text_list(report.passed_over)},
               {"notes", text_list(report.notes)}};
  for (const auto& [key, count] : report.boxes) {
    json["boxes"].push_back(
        {{"name", as_text(key.second)}, {"label", key.first}, {"added", count}});
  }
  if (report.is_fork) json["fork"] = true;
  if (report.dropped) json["dropped"] = *report.dropped;
  if (report.changed) json["changed"] = *report.changed;
  if (report.skipped) json["skipped"] = *report.skipped;
  if (report.commit) json["commit"] = *report.commit;
  return json;
}

}  // namespace shardfs
