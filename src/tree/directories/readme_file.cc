#include <fmt/format.h>

#include "base/files/path.h"
#include "base/help_rows.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "query/step_help.h"
#include "tree/core/generated_file.h"
#include "tree/directories/directories.h"
#include "tree/layouts/as_directory.h"

namespace shardfs {
namespace {

constexpr size_t kColumnsShown = 20;

std::string tree_section(const Scope& scope) {
  std::vector<std::string> layouts;
  for (const ToolLayout* layout : tool_layouts()) layouts.emplace_back(layout->name);
  std::vector<HelpRow> rows = {
      {"schema.json, info.json", "The columns; the shards and counts"},
      {"gallery/index.html", "The samples in a browser, with counts, and marks for edits"},
      {"samples/SAMPLE/", "One sample, with a file for each column"},
      {"by/F/VALUE/", "The samples that have a value of the field F"},
      {"bins/F/RANGE/", "The samples in ranges of a number, of about equal counts"},
      {"columns/COL/", "One column's files, side by side"},
      {"folders/COL/F/VALUE/", "Class folders, for image loaders"},
      {"lists/", "Sample names and file paths, one a line"},
      {"tables/",
       "The samples as CSV, JSON Lines, TSV, LibSVM and NumPy; head.csv and head.jsonl have the "
       "first 100"},
      {"as/LAYOUT/", fmt::format("The samples as a tool wants them: {}. It is not listed; `ls as` "
                                 "shows those that the columns allow",
                                 join(layouts, ", "))}};
  if (has_files_directory(scope))
    rows.push_back({"files/", "The samples' files, under their own names"});
  if (scope.snapshot->options.is_writable && scope.view->is_root())
    rows.push_back(
        {"staging/", "Copy files here, and `shardfs commit` or the unmount makes them samples"});
  return "\nWhat is here\n\n" + help_text(rows);
}

std::string step_section() {
  return fmt::format(R"(
Steps

Type a step as a directory's name to get this same tree for other samples. Steps
are not listed, and they chain from left to right: label=3/@shuffle=7/@head=10.

{}
A column C has computed fields, which are not listed, and stand wherever F may.

{})",
                     help_text(step_help()), help_text(field_help()));
}

std::string editing_section(const Scope& scope) {
  std::string text = "\nEditing\n\n";
  if (const std::string& fork = scope.snapshot->options.fork_command; !fork.empty()) {
    return text +
           fmt::format(
               R"(These samples cannot be changed where they lie. To drop or relabel some, make a
fork, which is one small file, and mount that with -o edit:

  {}
)",
               harmless(fork));
  }
  if (scope.overlay() == nullptr) {
    text += "To drop or relabel samples, use `shardfs edit`, or rm and mv under -o edit.\n";
  } else {
    text += fmt::format(
        R"(This mount takes edits in any view, and shows them at once. They reach the set
at `shardfs commit` or the unmount. Until then `shardfs status` lists them, and
`shardfs discard` forgets them.

{}
@repeated, @per and @beyond choose among the committed samples, so commit other
drops before you use them.
)",
        help_text(
            {{"rm -r samples/SAMPLE", "Drops it, as does rm of its file in files/ or folders/"},
             {"writing a column's file", "Changes the value; a bad one fails the close"},
             {"mv in by/ or folders/", "Sets that field; mkdir makes a new value"},
             {"mv in files/", "Changes file_name, and the class if the folder was it"},
             {"writing x.txt by x.jpg",
              "Gives the column txt, at the commit; also json and npy"}}));
  }
  return text + R"(`shardfs log` lists the commits, and `shardfs revert` undoes the last. Those of
a fork go into its own file, and its base is never written.
)";
}

std::string summary(const Scope& scope) {
  const View& view = *scope.view;
  std::string text = percent_encode(base_name(view.set().path()));
  if (view.set().exists()) text += fmt::format(" ({})", view.set().format());
  if (!view.is_root()) text += ", seen through " + percent_encode(view.path());
  text += fmt::format(": {}, {}\n", count_of(view.selection()->size(), "sample"),
                      count_of(view.columns().size(), "column"));
  if (!view.columns().empty()) text += '\n';
  for (size_t nth = 0; nth < std::min(view.columns().size(), kColumnsShown); ++nth) {
    const Column& column = scope.column(view.columns()[nth]);
    text += fmt::format("  {:<25} {}\n", column.name, describe(column));
  }
  if (view.columns().size() > kColumnsShown) text += "  (schema.json has the rest)\n";
  return text;
}

// The field that makes the most telling example.
std::optional<size_t> example_field(const Scope& scope) {
  const View& view = *scope.view;
  if (const auto label = view.settings().roles.label; label && view.has_column(*label))
    return label;
  for (const size_t column : view.columns()) {
    if (is_index_field(scope, column)) return column;
  }
  return std::nullopt;
}

std::string examples(const Scope& scope) {
  std::string text = "\nTry these in this directory\n\n";
  const auto add = [&](const std::string& command) { text += "  $ " + command + "\n"; };
  add("cat schema.json");
  const auto members = scope.view->selection();
  if (members->size() == 0) return text;
  add("ls -l samples/" + member_name(scope.set(), members->at(0)));
  add("cat @shuffle=7/@head=5/lists/samples.list");
  add("cat @head=5/tables/data.csv");
  if (const auto& columns = scope.view->columns(); !columns.empty())
    add("ls -l @head=10/@part=0of2/columns/" + scope.column(columns.front()).name);
  if (const auto field = example_field(scope)) {
    add(fmt::format("ls by/{} | head", scope.column(*field).name));
    add(fmt::format("ls @per={}:2/samples | head", scope.column(*field).name));
  }
  for (const size_t position : scope.view->columns()) {
    const Column& column = scope.column(position);
    if (column.type != Type::kBytes) continue;
    add(fmt::format("cat @sort=-{}.size/@head=3/lists/samples.list", column.name));
    break;
  }
  if (has_files_directory(scope)) add("find @head=10/files -type f");
  return text;
}

}  // namespace

Child readme_file(const Scope& scope) {
  const Scope now = scope.as_edited();
  return text_file(summary(now) + tree_section(scope) + examples(now) + editing_section(scope) +
                   step_section());
}

}  // namespace shardfs
