#include <cstdio>
#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/source.h"
#include "ingest/classes/class_numbers.h"
#include "query/fields/decode_check.h"
#include "query/select.h"

namespace shardfs {
namespace {

ExitCode run_query(const Arguments& arguments) {
  const NamedSource source = open_to_read(arguments);
  // Only a step that names the label could mix two classes.
  if (source.steps.find("label") != std::string::npos) require_one_numbering(*source.stored);
  const Selected selected = select(source.set, source.steps, ProgressBar().progress());
  // Names need no escaping, so ten million of them need no JSON document either.
  constexpr size_t kPrintedAtOnce = 64 << 10;
  std::string text = arguments.json ? "[" : "";
  bool is_first = true;
  for (const Member member : selected.members) {
    if (arguments.json) text += std::exchange(is_first, false) ? "\"" : ",\n \"";
    append_member_name(text, *selected.set, member);
    text += arguments.json ? '"' : '\n';
    if (text.size() < kPrintedAtOnce) continue;
    fmt::print("{}", text);
    text.clear();
  }
  fmt::print("{}{}", text, arguments.json ? "]\n" : "");
  return kDone;
}

CheckResult check_source(const NamedSource& source) {
  CheckResult result = source.stored->check(ProgressBar().progress());
  if (result.problem_count > 0 || source.set == source.stored) return result;
  // What is left to find is an element that as_bytes cannot take.
  return source.set->check(ProgressBar().progress());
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
    for (const std::string& warning : set.warnings()) log_line(warning);
  }
  const DecodeCheck images =
      decodes ? check_decoding(set, ProgressBar().progress()) : DecodeCheck{};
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
  const std::vector<std::string> mended =
      found.format().repair(sets, ProgressBar().progress(), arguments.checksums, default_context());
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
  const HelpTable steps = {
      "Steps, which are also directories of a mount:",
      {{"F", "V,A..B,*.png",
        "Samples whose field F is V, in the range, or matches; F!= for the rest"},
       {"@grep", "F:REGEX", "Samples in whose text F the regular expression finds a match"},
       {"@same", "F,G", "Samples that have both fields, with equal values"},
       {"@differ", "F,G", "Samples that have both fields, with different values"},
       {"@head", "N", "The first N"},
       {"@rows", "A..B", "Positions A to B, from 0"},
       {"@shuffle", "SEED", "A random order"},
       {"@mix", "SEED", "A random order that reads neighbours together, for large or remote sets"},
       {"@sort", "F", "By rising F, or falling for -F"},
       {"@repeated", "F", "Samples whose F another has too, side by side"},
       {"@per", "F:K", "The first K of each value of F"},
       {"@beyond", "F:K", "All but the first K of each value of F"},
       {"@part", "RofN", "Every Nth, from position R"},
       {"@block", "RofN", "The Rth of N blocks"},
       {"@fold", "[F:]A[..B]ofN", "Folds A to B of N, by a hash of the name or of F"},
       {"@blend", "F[:V=7,W=3]", "Draws from the values of F equally, or by these weights"},
       {"@deal", "B:RofN", "Rank R's part of each batch of B; @rows=DONE.. before it resumes"},
       {"@even", "N", "Repeats the first ones, up to a multiple of N"},
       {"@group", "COL", "Keeps the rows of each value together"},
       {"@intact", "", "Leaves out damaged samples; it reads them all"},
       {"@columns", "A,B", "Only these columns"},
       {"@commit", "N", "The set as that commit left it; only as the first step"}}};
  const HelpTable fields = {
      "Computed fields of a column C, which stand wherever F may:",
      {{"C.size", "", "Bytes, or an array's elements"},
       {"C.hash", "", "A hash of the contents"},
       {"C.type", "", "The extension that the contents call for"},
       {"C.width, C.height", "", "An image's pixels"},
       {"C.dhash", "", "A hash that most resized and re-encoded copies of an image share"},
       {"C.seconds", "", "The length of audio"},
       {"C.text", "", "Bytes that are UTF-8, as a string"},
       {"C.a.b", "", "The number or text at that path of JSON"},
       {"sample.name, sample.set, sample.shard", "", "Its name; which SET it is from; its file"}}};
  return {info_command(),
          {.name = "query",
           .summary = "Print the names of a view's samples",
           .example = "train.mindrecord label=3,5/@head=10",
           .operands = {{Operand::kSetsAndSteps, "STEPS", "the steps, with / between them"}},
           .options = {kAsBytesOption},
           .settings = {kForOpening, kForReading},
           .explains = {steps, fields},
           .run = run_query},
          {.name = "check",
           .summary = "Read every value, and name what is damaged",
           .example = "train.mindrecord --decode",
           .operands = {{Operand::kSets}},
           .options = {{"--decode", "", &Arguments::decode,
                        "Also name the images that do not decode, or are cut off"},
                       kAsBytesOption},
           .settings = {kForOpening, kForReading},
           .run = run_check},
          {.name = "repair",
           .summary = "Rebuild indexes, and mend a renamed set",
           .example = "train.mindrecord",
           .operands = {{Operand::kSets}},
           .options = {{"--checksums", "", &Arguments::checksums,
                        "Add checksums to the rows that lack them"}},
           .writes = true,
           .run = run_repair}};
}

}  // namespace shardfs
