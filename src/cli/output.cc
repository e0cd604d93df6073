#include "cli/output.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "cli/progress_line.h"

namespace shardfs {
namespace {

void print_summary(const Json& report) {
  const bool is_dry_run = member(report, "dry_run") == true;
  const uint64_t added = count_member(report, "added");
  const uint64_t shards = count_member(report, "shards");
  const std::string samples = count_of(count_member(report, "samples"), "sample");
  const uint64_t bytes = count_member(report, "bytes");
  std::string what = added == 0 ? "nothing" : count_of(added, "sample");
  // A revert does not say what the samples that come back take.
  if (added > 0 && bytes > 0) what += fmt::format(" ({})", size_text(bytes));
  std::string result = fmt::format("the set has {} in {}", samples, count_of(shards, "shard"));
  if (report.contains("fork")) result = "the fork has " + samples;
  if (shards == 0) result = "there is no set yet";
  const bool is_edit = added == 0 && report.value("commit", uint64_t{0}) > 1;
  if (is_dry_run && (added > 0 || is_edit)) result = "the set would have " + samples;
  const std::string deed = is_edit ? (is_dry_run ? "would be edited" : "edited")
                                   : (is_dry_run ? "would add " : "added ") + what;
  print_line(fmt::format("{}: {}; {}", text_member(report, "set"), deed, result));
}

void print_files(std::string_view heading, const Json& files) {
  if (files.empty()) return;
  print_line(fmt::format("{}: {}", heading, count_of(files.size(), "file")));
  print_some(files, [](const Json& entry) {
    return fmt::format("{}: {}", text_member(entry, "file"), text_member(entry, "reason"));
  });
}

// "train 8, val 2"; empty if no sample is in a split.
std::string split_counts(const Json& splits) {
  if (splits.size() == 1 && splits.contains("")) return "";
  std::vector<std::string> parts;
  for (const auto& split : splits.items()) {
    parts.push_back(fmt::format("{} {}", split.key().empty() ? "no split" : split.key(),
                                split.value().get<uint64_t>()));
  }
  return join(parts, ", ");
}

std::string class_line(const Json& entry) {
  const std::string& name = text_member(entry, "name");
  std::string line = name.empty() ? "(no class)" : name;
  if (!entry["label"].is_null()) line += " = " + json_text(entry["label"]);
  line += ": " + count_of(count_member(entry, "added"), "sample");
  if (const std::string splits = split_counts(member(entry, "splits")); !splits.empty()) {
    line += fmt::format(" ({})", splits);
  }
  return entry["new"] == true ? line + ", new" : line;
}

void print_boxes(const Json& classes) {
  if (classes.empty()) return;
  uint64_t all = 0;
  for (const Json& entry : classes) all += count_member(entry, "added");
  print_line(fmt::format("boxes: {}, by class:", all));
  print_some(classes, [](const Json& entry) {
    return fmt::format("{} = {}: {}", text_member(entry, "name"), json_text(entry["label"]),
                       count_member(entry, "added"));
  });
}

void print_classes(const Json& report) {
  Json listed = Json::array();  // The new ones first, as a long list is cut.
  Json others = Json::array();
  size_t named = 0;
  for (const Json& entry : list_member(report, "classes")) {
    named += text_member(entry, "name").empty() ? 0 : 1;
    (member(entry, "new") == true ? listed : others).push_back(entry);
  }
  if (const std::string counts = split_counts(member(report, "splits")); !counts.empty()) {
    print_line("splits: " + counts);
  }
  if (named == 0) return;
  const std::string& source = text_member(report, "class_from");
  print_line(fmt::format("classes{}: {}, of which {} new", source.empty() ? "" : ", from " + source,
                         named, listed.size()));
  listed.insert(listed.end(), others.begin(), others.end());
  print_some(listed, class_line);
}

}  // namespace

void print_text(std::string_view text) {
  // A pipe may end on the same terminal.
  static const bool goes_to_file = [] {
    struct stat status {};
    return ::fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode);
  }();
  if (!goes_to_file) hide_progress();
  fmt::print("{}", text);
}

void print_line(std::string_view text) { print_text(harmless(text) + '\n'); }

void print_some(const Json& items, const std::function<std::string(const Json&)>& describe,
                size_t most, std::string_view verb) {
  for (size_t i = 0; i < std::min(items.size(), most); ++i) {
    print_line("  " + describe(items[i]));
  }
  if (items.size() > most) {
    print_line(fmt::format("  and {} more; --json {} all", items.size() - most, verb));
  }
}

size_t terminal_width(int descriptor) {
  winsize size{};
  return ::ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void print_json(const Json& value) { print_text(json_text(value, 2) + '\n'); }

ExitCode print_report(const Json& report, bool as_json) {
  const Json& rejected = list_member(report, "rejected");
  const ExitCode code = rejected.empty() ? kDone : kSomeLeftOut;
  if (as_json) {
    print_json(report);
    return code;
  }
  print_summary(report);
  for (const char* key : {"dropped", "changed"}) {
    if (!report.contains(key)) continue;
    print_line(fmt::format("{}: {}", key, count_of(count_member(report, key), "sample")));
  }
  if (report.contains("skipped"))
    print_line("skipped: " + count_of(count_member(report, "skipped"), "row"));
  if (const auto commit = report.value("commit", uint64_t{0}); commit > 1)
    print_line(fmt::format("commit: {}", commit));
  print_classes(report);
  print_boxes(report.value("boxes", Json::array()));
  print_files("taken, but odd", list_member(report, "odd"));
  if (const Json& passed = list_member(report, "passed_over"); !passed.empty()) {
    print_line(fmt::format("passed over: {}, such as {}", count_of(passed.size(), "file"),
                           passed[0].get<std::string>()));
  }
  if (const uint64_t present = count_member(report, "already_present")) {
    print_line(fmt::format("already in the set: {}", count_of(present, "file")));
  }
  if (const Json& ignored = list_member(report, "ignored"); !ignored.empty()) {
    print_line(
        fmt::format("ignored, as hidden or temporary: {}", count_of(ignored.size(), "file")));
    print_some(ignored, [](const Json& name) { return name.get<std::string>(); });
  }
  print_files("left out", rejected);
  for (const std::string& note : text_list_member(report, "notes")) print_line("note: " + note);
  return code;
}

}  // namespace shardfs
