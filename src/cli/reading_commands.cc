#include <cstdio>
#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/progress_line.h"
#include "cli/source.h"
#include "ingest/classes/class_numbers.h"
#include "query/fields/decode_check.h"
#include "query/select.h"
#include "query/step_help.h"

namespace shardfs {
namespace {

ExitCode run_query(const Arguments& arguments) {
  const NamedSource source = open_to_read(arguments);
  // Only a step that names the label could mix two classes.
  if (source.steps.find("label") != std::string::npos) require_one_numbering(*source.stored);
  const Selected selected = select(source.set, source.steps, show_progress("selecting"));
  // Names need no escaping, so ten million of them need no JSON document either.
  constexpr size_t kPrintedAtOnce = 64 << 10;
  std::string text = arguments.json ? "[" : "";
  bool is_first = true;
  for (const Member member : selected.members) {
    if (arguments.json) text += std::exchange(is_first, false) ? "\"" : ",\n \"";
    append_member_name(text, *selected.set, member);
    text += arguments.json ? '"' : '\n';
    if (text.size() < kPrintedAtOnce) continue;
    print_text(text);
    text.clear();
  }
  print_text(arguments.json ? text + "]\n" : text);
  return kDone;
}

CheckResult check_source(const NamedSource& source) {
  CheckResult result = source.stored->check(show_progress("checking"));
  if (result.problem_count > 0 || source.set == source.stored) return result;
  // What is left to find is an element that as_bytes cannot take.
  return source.set->check(show_progress("checking"));
}

std::string image_line(const Dataset& set, const UndecodedImage& image) {
  return fmt::format("sample {}, column {}{}: {}", member_name(set, {image.cell.sample}),
                     set.schema().columns[image.cell.column].name,
                     image.file_name.empty() ? "" : ", file " + image.file_name, image.why);
}

Json images_json(const Dataset& set, const std::vector<UndecodedImage>& images) {
  Json list = Json::array();
  for (const UndecodedImage& image : images) {
    list.push_back({{"sample", member_name(set, {image.cell.sample})},
                    {"column", set.schema().columns[image.cell.column].name},
                    {"file", image.file_name.empty() ? Json() : Json(image.file_name)},
                    {"reason", image.why}});
  }
  return list;
}

// Unlike other problems, all broken images are named: each is to be dropped or replaced.
void print_check(const Dataset& set, const CheckResult& result, const DecodeCheck& images,
                 bool decodes) {
  for (const std::string& problem : result.problems) print_line(problem);
  for (const UndecodedImage& image : images.broken) print_line(image_line(set, image));
  for (size_t i = 0; i < std::min(images.unsupported.size(), CheckResult::kMostListed); ++i)
    print_line("not decoded: " + image_line(set, images.unsupported[i]));
  if (result.problem_count > 0 || !images.broken.empty()) return;
  std::string counts = count_of(set.size(), "sample") + " checked";
  if (decodes) counts += fmt::format(", {} decoded", count_of(images.decoded, "image"));
  if (!images.unsupported.empty()) counts += fmt::format(" and {} not", images.unsupported.size());
  print_line(fmt::format("{}: {}, no problems", set.path(), counts));
}

Json check_json(const Dataset& set, CheckResult result, const DecodeCheck& images, bool decodes) {
  for (const UndecodedImage& image : images.broken) {
    if (result.problems.size() >= CheckResult::kMostListed) break;
    result.problems.push_back(image_line(set, image));
  }
  Json json = {{"set", set.path()},
               {"samples", set.size()},
               {"problem_count", result.problem_count + images.broken.size()},
               {"problems", result.problems}};
  if (!decodes) return json;
  json["decoded"] = images.decoded;
  json["broken"] = images_json(set, images.broken);
  json["not_decoded"] = images_json(set, images.unsupported);
  return json;
}

ExitCode run_check(const Arguments& arguments) {
  const bool decodes = arguments.decode;
  const NamedSource source = open_to_check(arguments);
  if (!source.steps.empty()) log_line(arguments.sets[0] + ": checking the view's whole set");
  const Dataset& set = *source.set;
  const CheckResult result = check_source(source);
  if (result.problem_count == 0) {
    log_warnings(set);
  }
  const DecodeCheck images =
      decodes ? check_decoding(set, show_progress("decoding")) : DecodeCheck{};
  if (arguments.json) {
    print_json(check_json(set, result, images, decodes));
  } else {
    print_check(set, result, images, decodes);
  }
  const uint64_t problems = result.problem_count + images.broken.size();
  if (problems == 0) return images.unsupported.empty() ? kDone : kSomeLeftOut;
  std::fflush(stdout);
  damaged("{}: {}{}", set.path(), count_of(problems, "problem"),
          result.repair_would_help ? "; `shardfs repair` mends indexes and names" : "");
}

ExitCode run_repair(const Arguments& arguments) {
  const std::vector<std::string> sets = whole_sets(arguments.sets);
  const FoundSet found(sets);
  found.require_changeable();
  if (found.format().repair == nullptr)
    refuse("{}: a {} has nothing that could be built again", sets[0], found.format().title);
  for (const std::string& spelling : sets) require_outside_mounts(spelling);
  const std::string path = found.open()->path();
  const std::vector<std::string> mended = found.format().repair(
      sets, show_progress("repairing"), arguments.checksums, default_context());
  if (arguments.json) {
    print_json({{"set", path}, {"mended", mended}});
    return kDone;
  }
  for (const std::string& shard : mended) print_line(shard + ": mended");
  if (mended.empty()) print_line(path + ": nothing to mend");
  return kDone;
}

}  // namespace

std::vector<Command> reading_commands() {
  return {
      info_command(),
      {.name = "query",
       .summary = "Print the names of a view's samples",
       .examples = {"train.parquet label=3,5/@head=10", "photos.zip @repeated=data.hash"},
       .operands = {{Operand::kSetsAndSteps, "STEPS",
                     "The steps, with / between them; after one SET they may be left out"}},
       .options = {kAsBytesOption},
       .settings = {kForOpening, kForReading},
       .explains = {{"Steps, which chain with / and are also directories of a mount", step_help},
                    {"Computed fields of a column C, which stand wherever F may", field_help}},
       .run = run_query},
      {.name = "check",
       .summary = "Read every value, and name what is damaged",
       .examples = {"photos.zip --decode"},
       .operands = {{Operand::kSets}},
       .options = {{"--decode", "", &Arguments::decode,
                    "Also name the images that do not decode, or are cut off"},
                   kAsBytesOption},
       .settings = {kForOpening, kForReading},
       .run = run_check},
      {.name = "repair",
       .summary = "Rebuild MindRecord's indexes, and mend a renamed set",
       .examples = {"train.mindrecord"},
       .operands = {{Operand::kSets}},
       .options = {{"--checksums", "", &Arguments::checksums,
                    "Add checksums to the rows that lack them"}},
       .writes = true,
       .run = run_repair}};
}

}  // namespace shardfs
