#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/text.h"
#include "cli/editing_commands.h"
#include "cli/output.h"
#include "cli/progress_line.h"
#include "cli/source.h"
#include "dataset/schema.h"
#include "ingest/edits/changed_rows.h"
#include "ingest/edits/commit_diff.h"
#include "ingest/stored_names.h"
#include "query/fields/computed_field.h"
#include "store/set_files.h"

namespace shardfs {
namespace {

constexpr uint64_t kMostDiffLines = 50;

// Appends up to `most` elements, as a flat list.
void append_array(std::string& out, Type type, std::string_view elements, size_t most) {
  const size_t count = elements.size() / element_size(type);
  out += '[';
  for (size_t nth = 0; nth < std::min(count, most); ++nth) {
    if (nth > 0) out += ", ";
    append_json_value(out, type, element_at(type, elements, nth));
  }
  out += count > most ? fmt::format(", and {} more]", count - most) : "]";
}

std::string side_text(const ValueChange::Side& side) {
  constexpr size_t kMostElements = 4;
  if (!side.value) return side.is_damaged ? "(damaged)" : "(none)";
  const Type type = side.column->type;
  const auto* bytes = std::get_if<std::string>(&*side.value);
  if (bytes == nullptr) return value_text(type, view_of(*side.value));
  if (type == Type::kString) return quote(*bytes);
  if (type == Type::kBytes)
    return fmt::format("{}, hash {:.8}", count_of(bytes->size(), "byte"), hash_of_value(*bytes));
  std::string text;
  append_array(text, type, *bytes, kMostElements);
  return text;
}

void append_side_json(std::string& out, const ValueChange::Side& side) {
  if (!side.value) {
    out += side.is_damaged ? R"({"damaged": true})" : "null";
  } else if (side.column->type == Type::kBytes) {
    const auto& bytes = std::get<std::string>(*side.value);
    out += fmt::format(R"({{"size": {}, "hash": "{}"}})", bytes.size(), hash_of_value(bytes));
  } else if (side.column->is_array()) {
    append_array(out, side.column->type, std::get<std::string>(*side.value), SIZE_MAX);
  } else {
    append_json_value(out, side.column->type, view_of(*side.value));
  }
}

// It prints as it goes, since a new column changes every sample.
void print_diff_json(const CommitDiff& diff, const std::string& path, uint64_t from, uint64_t to) {
  print_text(fmt::format("{{\"set\": {}, \"from\": {}, \"to\": {},\n", json_text(path), from, to));
  print_text(
      fmt::format(" \"added_columns\": {},\n", json_text(columns_to_json(diff.added_columns()))));
  print_text(fmt::format(" \"dropped_columns\": {},\n",
                         json_text(columns_to_json(diff.dropped_columns()))));
  const auto print_names = [](std::string_view key, const NameSet& names) {
    print_text(fmt::format(" \"{}\": [", key));
    const char* comma = "";
    for (const uint32_t name : names)
      print_text(fmt::format("{}\n  \"{:08}\"", std::exchange(comma, ","), name));
    print_text("],\n");
  };
  print_names("added", diff.added());
  print_names("dropped", diff.dropped());
  print_text(" \"changed\": [");
  const char* comma = "";
  diff.visit_changed([&](uint32_t name, const std::vector<ValueChange>& changes) {
    std::string columns;
    for (const ValueChange& change : changes) {
      columns += fmt::format(R"({}"{}": {{"old": )", columns.empty() ? "" : ", ", change.name());
      append_side_json(columns, change.before);
      columns += R"(, "new": )";
      append_side_json(columns, change.after);
      columns += '}';
    }
    print_text(fmt::format("{}\n  {{\"sample\": \"{:08}\", \"columns\": {{{}}}}}",
                           std::exchange(comma, ","), name, columns));
  });
  print_text("]}\n");
}

// The name, with that of its file if it has one.
std::string sample_heading(Cursor& cursor, uint32_t name) {
  const std::vector<Column>& columns = cursor.set().schema().columns;
  const size_t column =
      find_string_column(cursor.set().schema(), "file_name")
          .value_or(std::ranges::find_if(columns, is_path_column) - columns.begin());
  const auto file = column < columns.size()
                        ? readable_value(cursor, cursor.set().find(name).value(), column)
                        : std::nullopt;
  return fmt::format("  {:08}{}", name, file ? "  " + std::get<std::string>(*file) : "");
}

void print_section(std::string_view heading, uint64_t count,
                   const std::vector<std::string>& lines) {
  print_line(fmt::format("{}: {}", heading, count_of(count, "sample")));
  for (const std::string& line : lines) print_line(line);
  if (count > kMostDiffLines)
    print_line(fmt::format("  and {} more; --json lists all", count - kMostDiffLines));
}

void print_samples_of(std::string_view heading, const NameSet& names, const DatasetPtr& set) {
  std::vector<std::string> lines;
  const auto cursor = set ? set->cursor() : nullptr;
  for (auto name = names.begin(); name != names.end() && lines.size() < kMostDiffLines; ++name)
    lines.push_back(sample_heading(*cursor, *name));
  print_section(heading, names.size(), lines);
}

void print_diff(const CommitDiff& diff) {
  for (const Column& column : diff.dropped_columns())
    print_line(fmt::format("dropped column: {}, {}", column.name, describe(column)));
  for (const Column& column : diff.added_columns())
    print_line(fmt::format("added column: {}, {}", column.name, describe(column)));
  print_samples_of("added", diff.added(), diff.after());
  print_samples_of("dropped", diff.dropped(), diff.before());
  uint64_t changed = 0;
  std::vector<std::string> lines;
  const auto cursor = diff.after()->cursor();
  show_progress("comparing");
  diff.visit_changed([&](uint32_t name, const std::vector<ValueChange>& changes) {
    if (++changed > kMostDiffLines) return;
    lines.push_back(sample_heading(*cursor, name));
    for (const ValueChange& change : changes) {
      lines.push_back(fmt::format("    {}: {} -> {}", change.name(), side_text(change.before),
                                  side_text(change.after)));
    }
  });
  print_section("changed", changed, lines);
}

std::vector<uint64_t> commits_to_compare(const Arguments& arguments) {
  if (arguments.sets.size() > 3) refuse("diff takes one set and at most two commits");
  std::vector<uint64_t> commits;
  for (size_t i = 1; i < arguments.sets.size(); ++i)
    commits.push_back(commit_count(i == 1 ? "N" : "M", arguments.sets[i]));
  return commits;
}

ExitCode run_diff(const Arguments& arguments) {
  const auto set = open_stored(whole_sets({arguments.sets[0]}));
  const std::vector<uint64_t> commits = commits_to_compare(arguments);
  const uint64_t to = commits.size() == 2 ? commits[1] : set->last_commit();
  const uint64_t from = commits.empty() ? to - 1 : commits[0];
  show_progress("comparing");
  const CommitDiff diff(*set, from, to);
  if (arguments.json) {
    print_diff_json(diff, set->name().path(), from, to);
    return kDone;
  }
  print_line(fmt::format("{}: {}commit {}", set->name().path(),
                         from == 0 ? "" : fmt::format("from commit {} to ", from), to));
  print_diff(diff);
  return kDone;
}

}  // namespace

Command diff_command() {
  return {.name = "diff",
          .summary = "Show what differs between two commits",
          .examples = {"clean.shardfs 2 5"},
          .operands = {{Operand::kSets, "SET [N [M]]",
                        "A fork or a MindRecord set, and two of its commits (the one before the "
                        "last, and the last)"}},
          .settings = {kForReading},
          .validate = [](Arguments& given) { commits_to_compare(given); },
          .run = run_diff};
}

}  // namespace shardfs
