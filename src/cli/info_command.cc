#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/output.h"
#include "cli/progress_line.h"
#include "cli/source.h"
#include "dataset/boxes/box_columns.h"
#include "dataset/schema.h"
#include "formats/fork/fork.h"
#include "formats/resolve/path_columns.h"
#include "formats/stored/stored_set.h"
#include "ingest/folder_set.h"
#include "ingest/zip/zip_format.h"
#include "media/unicode.h"
#include "tree/directories/set_info.h"

namespace shardfs {
namespace {

// A label with more values than this is a number to predict, not a class.
constexpr size_t kMostClasses = 100'000;
constexpr size_t kMostClassesShown = 20;
constexpr size_t kLongestClassBar = 60;
constexpr size_t kWidestClassName = 30;

// Counts samples by their label and by the spelling of their class's name.
struct ClassTally {
  // The samples are in order, and each one's tag is its place among them.
  void add(const Dataset& set, size_t label, std::span<const WantedSample> samples) {
    const auto read = [&](size_t column, const ValueSink& sink) {
      const Column& described = set.schema().columns[column];
      const ValueSink with_element = [&](uint64_t tag, const ValueView& array) {
        sink(tag, element_at(described.type, std::get<std::string_view>(array), 0));
      };
      const WantedColumn wanted{column, described.is_array() ? with_element : sink};
      set.read_values(samples, {&wanted, 1}, [&](const Error& error) {
        if (!std::exchange(is_damaged, true)) log_line(error.what());
      });
    };
    std::vector<const std::string*> name_of(samples.size());
    const std::string* last = nullptr;  // Names mostly come in runs.
    if (const auto column = find_string_column(set.schema(), "class_name")) {
      read(*column, [&](uint64_t tag, const ValueView& value) {
        const auto name = std::get<std::string_view>(value);
        if (last == nullptr || *last != name) last = &*names.insert(std::string(name)).first;
        name_of[tag] = last;
      });
    }
    read(label,
         [&](uint64_t tag, const ValueView& value) { ++counts[copy_of(value)][name_of[tag]]; });
  }

  std::set<std::string> names;
  std::map<Value, std::map<const std::string*, uint64_t>> counts;
  bool is_damaged = false;
};

ClassTally tally_classes(const Dataset& set, size_t label, const Selected* view) {
  constexpr uint64_t kSamplesAtOnce = 256 << 10;
  std::vector<uint32_t> members;
  if (view != nullptr) {
    for (const Member member : view->members) members.push_back(member.sample);
    std::ranges::sort(members);
  }
  const uint64_t total = view != nullptr ? members.size() : set.size();
  ClassTally tally;
  std::vector<WantedSample> samples;
  const Progress progress = show_progress("counting classes");
  for (uint64_t first = 0; first < total && tally.counts.size() <= kMostClasses;
       first += kSamplesAtOnce) {
    samples.resize(std::min(kSamplesAtOnce, total - first));
    for (uint32_t tag = 0; tag < samples.size(); ++tag)
      samples[tag] = {view != nullptr ? members[first + tag] : static_cast<uint32_t>(first + tag),
                      tag};
    tally.add(set, label, samples);
    if (progress) progress("counting classes", first + samples.size(), total);
  }
  return tally;
}

bool is_terminal_utf8() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    const std::string locale = lower_case(environment_value(name));
    if (locale.empty()) continue;
    return locale.find("utf-8") != std::string::npos || locale.find("utf8") != std::string::npos;
  }
  return false;
}

// No class is too small to show.
std::string class_bar(uint64_t samples, uint64_t most, size_t cells) {
  constexpr std::array kEighths = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  if (cells == 0) return "";
  const uint64_t eighths = std::max<uint64_t>(1, samples * cells * 8 / most);
  std::string bar;
  if (!is_terminal_utf8()) return bar.append(std::max<uint64_t>(1, eighths / 8), '#');
  for (uint64_t cell = 0; cell < eighths / 8; ++cell) bar += "█";
  return bar + kEighths.at(eighths % 8);
}

struct ClassLine {
  std::string label;
  std::string name;
  uint64_t samples;
};

void print_with_bars(const std::vector<ClassLine>& lines, uint64_t most) {
  size_t label_width = 0;
  size_t name_width = 0;
  for (const ClassLine& line : lines) {
    label_width = std::clamp(line.label.size(), label_width, kWidestClassName);
    name_width = std::clamp(line.name.size(), name_width, kWidestClassName);
  }
  const size_t count_width = std::to_string(most).size();
  const size_t taken = label_width + name_width + count_width + 6;
  const size_t cells =
      std::min(kLongestClassBar, std::max(terminal_width(STDOUT_FILENO), taken) - taken);
  for (const ClassLine& line : lines) {
    print_line(fmt::format("  {:>{}} {:<{}} {:>{}} {}", line.label, label_width, line.name,
                           name_width, line.samples, count_width,
                           class_bar(line.samples, most, cells)));
  }
}

// An entry for each label and name that occur together, in the view or, if that is null, in the
// set.
Json classes_of(const Dataset& set, const Selected* view) {
  Json classes = Json::array();
  const auto label = set.schema().find("label");
  if (!label || !is_single_valued(set.schema().columns[*label]) ||
      set.schema().columns[*label].is_float()) {
    return classes;
  }
  const auto [names, tallies, is_damaged] = tally_classes(set, *label, view);
  if (is_damaged)
    log_line(set.path() + ": a label or its name is damaged, so the classes are not counted");
  if (is_damaged || tallies.size() > kMostClasses) return classes;

  for (const auto& [value, by_spelling] : tallies) {
    std::map<std::optional<std::string>, uint64_t> by_name;
    for (const auto& [name, samples] : by_spelling)
      by_name[name != nullptr ? std::optional(nfc(*name)) : std::nullopt] += samples;
    for (const auto& [name, samples] : by_name) {
      classes.push_back({{"label", std::visit([](const auto& held) { return Json(held); }, value)},
                         {"name", name ? Json(*name) : Json()},
                         {"samples", samples}});
    }
  }
  return classes;
}

// Where labels have no names, -1 may be a class like any other.
bool is_no_class(const Json& entry) { return entry["label"] == -1 && entry["name"] == Json(""); }

// Prints the first of those, a line each. On a terminal, each has a bar for its count.
void print_class_table(const Json& classes) {
  const auto named = std::ranges::count_if(classes, std::not_fn(is_no_class));
  if (named == 0) return;
  print_line(fmt::format("classes: {}", named));
  std::vector<ClassLine> lines;
  uint64_t most = 1;
  for (const Json& entry : classes) {
    most = std::max(most, count_member(entry, "samples"));
    if (lines.size() == kMostClassesShown) continue;
    const std::string name = entry["name"].is_null() ? "" : harmless(text_member(entry, "name"));
    lines.push_back({harmless(json_text(entry["label"])), is_no_class(entry) ? "(no class)" : name,
                     count_member(entry, "samples")});
  }
  if (::isatty(STDOUT_FILENO) != 0) {
    print_with_bars(lines, most);
  } else {
    for (const auto& [label, name, samples] : lines)
      print_line(fmt::format("  {:>5} {:<20} {}", label, name, count_of(samples, "sample")));
  }
  if (classes.size() > lines.size()) print_line("  and more; --json lists all");
}

// A longer name would push the other columns' types off the screen.
constexpr size_t kWidestAligned = 48;

// "a, b, c and 7 more", where `names` may be only the first of all.
std::string first_few(std::vector<std::string> names, uint64_t count) {
  names.resize(std::min<size_t>(names.size(), 3));
  const std::string more = fmt::format(" and {} more", count - names.size());
  return join(names, ", ") + (count > names.size() ? more : "");
}

struct TakenFiles {
  uint64_t samples = 0;
  std::vector<std::string> places = {};  // Shards or folders.
};

using TakenBySplit = std::map<std::string, TakenFiles>;

// A file of a folder or zip lies in no shard of its own, so its folder stands for that.
TakenBySplit taken_folders(const Dataset& set, size_t file_name) {
  const auto split_column = set.schema().find(kSplitColumnName);
  const auto cursor = set.cursor();
  const auto text_at = [&](uint64_t sample, size_t column) {
    if (!is_single_valued(set.schema().columns[column]) || !cursor->has(sample, column))
      return std::string();
    return value_text(set.schema().columns[column].type, cursor->value(sample, column));
  };
  TakenBySplit splits;
  std::set<std::pair<std::string, std::string>> seen;
  for (uint64_t sample = 0; sample < set.size(); ++sample) {
    const std::string split_name = split_column ? text_at(sample, *split_column) : "";
    const std::string path = text_at(sample, file_name);
    const std::string folder = parent_of(path).empty() ? "./" : std::string(parent_of(path)) + '/';
    TakenFiles& taken = splits[split_name];
    ++taken.samples;
    if (seen.emplace(split_name, folder).second) taken.places.push_back(folder);
  }
  return splits;
}

std::string path_in_set(const Dataset& set, const std::string& path) {
  const std::string top = set.path() + '/';
  return path.starts_with(top) ? path.substr(top.size()) : std::string(base_name(path));
}

// It is empty if the set is just the one file that was named.
TakenBySplit taken_files(const Dataset& set) {
  const auto file_name = set.schema().find("file_name");
  const bool is_loose = set.format() == folder_format().key || set.format() == zip_format().key;
  if (is_loose && file_name) return taken_folders(set, *file_name);
  TakenBySplit splits;
  for (const ShardFacts& shard : set.shard_facts()) {
    if (shard.path == set.path()) continue;
    std::string split_name;
    for (const auto& [key, value] : shard.details) {
      if (std::string_view(key) == kSplitColumnName)
        split_name = value_text(Type::kString, view_of(value));
    }
    splits[split_name].samples += shard.samples;
    splits[split_name].places.push_back(path_in_set(set, shard.path));
  }
  return splits;
}

// What was taken and what was left, so that a user sees whether the set is the one that they meant.
void print_taken_and_left(const Dataset& set, const TakenBySplit& splits) {
  if (as_stored(set) != nullptr) return;
  const Provenance& chosen = set.provenance();
  const auto short_path = [&](const std::string& path) { return path_in_set(set, path); };
  if (!chosen.configs.empty())
    print_line(fmt::format("config: {}, of {}", chosen.config, some_of(chosen.configs)));
  if (!splits.empty()) print_line("taken:");
  for (const auto& [name, taken] : splits) {
    print_line(fmt::format("  {}{}{} in {}", name, name.empty() ? "" : ": ",
                           count_of(taken.samples, "sample"),
                           first_few(taken.places, taken.places.size())));
  }
  if (!chosen.left.empty()) print_line("left:");
  for (const LeftFiles& left : chosen.left) {
    std::vector<std::string> paths;
    std::ranges::transform(left.paths, std::back_inserter(paths), short_path);
    print_line(fmt::format("  {}: {}", left.reason, first_few(paths, left.count)));
  }
}

void print_info(const Dataset& set, const Schema& schema, const Json& info) {
  const TakenBySplit splits = as_stored(set) == nullptr ? taken_files(set) : TakenBySplit();
  // A fork's list of shards has its own file too.
  const std::string shards =
      info.contains("base") ? "" : " in " + count_of(info["shards"].size(), "shard");
  print_line(fmt::format("{}: {}{}, {}", set.path(), count_of(set.size(), "sample"), shards,
                         set.format()));
  if (set.history_bytes() > 0) print_line("history: " + size_text(set.history_bytes()));
  if (info.contains("steps")) {
    print_line(fmt::format("view {}: {}", text_member(info, "steps"),
                           count_of(info["samples"], "sample")));
  }
  print_taken_and_left(set, splits);
  // That of a detection set is long, and is for the layouts.
  if (!schema.description.empty() && DetectionFacts::of(schema).description().empty())
    print_line("description: " + schema.description);
  print_line("columns:");
  size_t width = 20;
  for (const Column& column : schema.columns) {
    if (column.name.size() <= kWidestAligned) width = std::max(width, column.name.size());
  }
  for (const Column& column : schema.columns) {
    const bool is_indexed = std::ranges::count(schema.index, column.name) > 0;
    print_line(fmt::format("  {:<{}} {}{}", column.name, width, describe(column),
                           is_indexed ? ", indexed" : ""));
  }
  print_class_table(info["classes"]);
}

// It is shown before the base is opened, so that a user sees where a fork leads if that fails.
std::vector<std::string> show_bases(const Arguments& arguments) {
  std::vector<std::string> bases;
  for (const std::string& set : arguments.sets) {
    if (!is_fork(set, default_context())) continue;
    std::ranges::move(base_of_fork(set, default_context()), std::back_inserter(bases));
  }
  if (arguments.json) return bases;
  for (const std::string& base : bases) print_line("base: " + harmless(base));
  std::fflush(stdout);
  return bases;
}

ExitCode run_info(const Arguments& arguments) {
  std::vector<std::string> bases;
  const NamedSource source = open_to_read(arguments, [&](const FoundSet& found) {
    if (found.exists() && &found.format() == &kFork) bases = show_bases(arguments);
  });
  const Selected view = source.steps.empty()
                            ? Selected{source.set, {}, {}}
                            : select(source.set, source.steps, show_progress("selecting"));
  const Dataset& set = *view.set;
  Json info = set_info(set);
  if (!bases.empty()) info["base"] = bases;
  Schema schema = set.schema();
  if (!source.steps.empty()) {
    schema = with_columns(schema, view.columns);
    info["samples"] = view.members.size();
    info["set_samples"] = set.size();
    info["steps"] = source.steps;
  }
  info["schema"] = schema_to_json(schema);
  info["classes"] = classes_of(set, source.steps.empty() ? nullptr : &view);
  if (arguments.json) {
    print_json(info);
  } else {
    print_info(set, schema, info);
  }
  return kDone;
}

}  // namespace

Command info_command() {
  return {.name = "info",
          .summary = "Show a set's files, columns, counts and classes",
          .examples = {"photos.zip", "hf://datasets/ethz/food101"},
          .operands = {{Operand::kSets}},
          .options = {kAsBytesOption},
          .settings = {kForOpening, kForReading},
          .run = run_info};
}

}  // namespace shardfs
