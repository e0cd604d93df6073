#include "cli/layout_copy.h"

#include <algorithm>
#include <string>
#include <vector>

#include "base/context/context.h"
#include "base/fail.h"
#include "base/files/path.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/editing_commands.h"
#include "cli/output.h"
#include "cli/progress_line.h"
#include "cli/source.h"
#include "formats/registry.h"
#include "ingest/classes/class_numbers.h"
#include "ingest/setting_table.h"
#include "io/crypt/crypt.h"
#include "io/location.h"
#include "tree/directories/directories.h"
#include "tree/layouts/as_directory.h"
#include "tree/layouts/tree_copy.h"

namespace shardfs {
namespace {

constexpr std::string_view kPackedFiles = "files";

DirectoryPtr tree_to_copy(const Scope& scope, const ToolLayout* layout, const std::string& place) {
  if (layout != nullptr) return layout_directory(scope, *layout, place);
  if (has_files_directory(scope)) return std::get<DirectoryPtr>(files_directory(scope));
  refuse("--to files needs `file_name` and one column of bytes, or `C_file_name` for a column `C`");
}

// The files show the values as they are. Only a folder gets any from these settings, as it opens.
void require_final_values(const NamedSource& source, const Arguments& arguments) {
  const auto classes = arguments.settings.find("classes");
  const bool has_classes = classes != arguments.settings.end();
  const bool renumbers = has_classes && classes->second != "none";
  if (((renumbers || arguments.settings.contains("default")) && !source.format.takes_folders) ||
      (renumbers && classes->second == kMergeClasses)) {
    refuse("--to {} changes no value; copy to a new set with --{} first, and copy that",
           arguments.layout, renumbers ? "classes" : "default");
  }
  if (renumbers || !has_classes) require_one_numbering(*source.stored);
}

}  // namespace

std::vector<HelpRow> layout_help() {
  std::vector<HelpRow> rows = {
      {std::string(kPackedFiles), "The samples' files, under their own names"}};
  for (const ToolLayout* layout : tool_layouts()) {
    // A format of the same name writes the same shards.
    if (std::ranges::count(written_formats(), layout->name, &Format::key) > 0) continue;
    std::string about(
        layout->about.substr(0, std::min(layout->about.find(". "), layout->about.find(".\n"))));
    std::ranges::replace(about, '\n', ' ');
    if (about.ends_with('.')) about.pop_back();
    rows.push_back({std::string(layout->name), std::move(about)});
  }
  return rows;
}

void take_layout(Arguments& arguments) {
  const auto to = arguments.settings.find("to");
  if (to == arguments.settings.end()) return;
  try {
    format_to_write(to->second);
  } catch (const Error& error) {
    arguments.layout = lower_case(to->second);
    arguments.settings.erase(to);
    if (arguments.layout == kPackedFiles || find_tool_layout(arguments.layout) != nullptr) return;
    std::vector<std::string> names;
    for (const HelpRow& row : layout_help()) names.push_back(row.form);
    reword(error, "{}; a copy may also be a layout: {}", error.what(), join(names, "|"));
  }
}

void check_layout_copy(const Arguments& arguments) {
  const std::string& to = arguments.layout;
  if (!inputs_of(arguments).empty()) {
    refuse(
        "--to {} takes no list or table; `shardfs fork` the set, `shardfs edit` the fork, and "
        "copy that",
        to);
  }
  if (arguments.overwrite) refuse("--to {} replaces nothing; remove the old folder first", to);
  if (arguments.new_key_file) refuse("--to {} writes plain files, which take no key", to);
  if (is_url(arguments.path)) {
    refuse("{}: --to {} writes only to a disk", safe_location(arguments.path, default_context()),
           to);
  }
  for (const auto& [key, value] : arguments.settings) {
    if (find_setting(key, kForOpening | kForReading) == nullptr)
      refuse("--to {} writes no set, so it takes no `{}`", to, key);
  }
}

ExitCode run_layout_copy(const Arguments& arguments) {
  require_outside_mounts(arguments.path);
  const std::string place = real_path(arguments.path);
  const std::string& to = arguments.layout;
  OpenOptions options;
  options.verifies_digests = true;
  const NamedSource source = open_to_copy(arguments, options);
  log_warnings(*source.set);
  require_final_values(source, arguments);
  if (!arguments.plain && is_key_in_use(arguments.sets))
    refuse("a key is in use, but the new files would not be encrypted; give --plain");

  const auto view = view_of_steps(source.set, source.steps, show_progress("selecting"));
  const Progress progress = show_progress("copying");
  const Scope scope{std::make_shared<Snapshot>(view->set(), TreeOptions{}), view};
  const ToolLayout* layout = find_tool_layout(to);
  const DirectoryPtr top =
      in_context(source.set->path(), [&] { return tree_to_copy(scope, layout, place); });
  const auto notes = layout != nullptr ? layout->left_out(scope) : std::vector<std::string>();
  const CopiedTree copied = copy_tree(top, place, arguments.dry_run, progress);
  const uint64_t samples = view->selection()->size();

  if (arguments.json) {
    print_json({{"path", place},
                {"to", to},
                {"dry_run", arguments.dry_run},
                {"samples", samples},
                {"files", copied.files},
                {"bytes", copied.bytes},
                {"notes", notes}});
    return kDone;
  }
  print_line(fmt::format("{}: {} {} ({}) of {}", place, arguments.dry_run ? "would write" : "wrote",
                         count_of(copied.files, "file"), size_text(copied.bytes),
                         count_of(samples, "sample")));
  for (const std::string& note : notes) print_line("note: " + note);
  return kDone;
}

}  // namespace shardfs
