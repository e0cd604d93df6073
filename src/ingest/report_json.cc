#include "ingest/report_json.h"

#include "base/text.h"

namespace shardfs {
namespace {

// JSON cannot hold a name that is not UTF-8.
std::string as_text(const std::string& text) { return is_utf8(text) ? text : percent_encode(text); }

Json text_list(const std::vector<std::string>& texts) {
  Json list = Json::array();
  for (const std::string& text : texts) list.push_back(as_text(text));
  return list;
}

}  // namespace

Json report_json(const Report& report) {
  Json rejected = Json::array();
  for (const LeftOut& entry : report.rejected) {
    rejected.push_back({{"file", as_text(entry.file)}, {"reason", as_text(entry.reason)}});
  }
  return {{"set", as_text(report.set)},
          {"dry_run", report.is_dry_run},
          {"added", report.added},
          {"bytes", report.bytes},
          {"already_present", report.already_present},
          {"samples", report.samples},
          {"shards", report.shards},
          {"rejected", std::move(rejected)},
          {"ignored", text_list(report.ignored)},
          {"notes", text_list(report.notes)}};
}

}  // namespace shardfs
