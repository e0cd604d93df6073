#include <fmt/format.h>

#include "base/files/path.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "tree/core/generated_file.h"
#include "tree/directories/directories.h"

namespace shardfs {
namespace {

constexpr size_t kColumnsShown = 20;

constexpr std::string_view kTree = R"(
What is here

  schema.json, info.json              the columns; the shards and counts
  samples/<sample>/                   one sample, with a file for each column
  by/<field>/<value>/                 the samples that have a value
  bins/<field>/<n>_<low>..<high>/     a numeric field in ranges of about equal counts
  columns/<column>/                   one column's files, side by side
  folders/<column>/<field>/<value>/   class folders, for image loaders
  lists/                              sample names and file paths, one a line
  tables/                             the samples as CSV, JSON Lines, TSV and LibSVM
  tables/head.csv, tables/head.jsonl  the first 100 of them, at once
  tables/features.npy, label.npy      their numbers for NumPy
  gallery/index.html                  the samples in a browser, with counts, and marks for edits
  as/<layout>/                        the samples as a tool wants them; not listed, so try `ls as`
)";

constexpr std::string_view kFiles =
    "  files/                              the files that were packed, under their own names\n";

constexpr std::string_view kStaging =
    "  staging/                            copy files here: a commit or unmount makes them "
    "samples\n";

constexpr std::string_view kSteps = R"(
Steps

Type a step as a directory name to get this same tree for other samples. Steps are not listed,
and they chain from left to right.

  f=v   f=v1,v2   f!=v   f=a..b   f=*.png    by the value of column f
  @head=N   @rows=a..b                       the first N; positions a to b, from 0
  @shuffle=SEED   @per=f:K                   in random order; the first K of each value of f
  @beyond=f:K                                all but the first K of each value of f
  @mix=SEED                                  in a random order that reads neighbours together
  @same=f,g   @differ=f,g                    those whose f and g are equal, or are not
  @grep=f:REGEX                              those in whose text f it finds a match
  @sort=f   @sort=-f                         by rising or falling f
  @repeated=f                                those that share their value of f, side by side
  @part=RofN   @block=RofN   @even=N         every Nth; a block; repeats up to a multiple of N
  @fold=0of10   @fold=f:1..9of10             folds by a hash of the name, or of f
  @blend=f   @blend=f:a=7,b=3                f's values equally, or by those weights
  @deal=B:RofN                               rank R's part of each batch of B samples
  @intact                                    all but the damaged ones; it reads them all
  @columns=a,b                               only those columns
  @rename=old:new                            a column under another name
  @resize=N   @resize=C:N:nearest            pictures upright, with a shorter side of at most N
  @boxes=xywh                                Hugging Face's objects as boxes, for as/
  @label=c @weight=c @group=c @init=c        roles for tables/
  @bins=N                                    the most bins in bins/
  @names                                     tables/ gain a sample column
  @commit=N                                  first in a path: the set as it was at that commit

A column C has computed fields, which are not listed, and work wherever a field does.

  C.size   C.type   C.hash                   its length; its extension; a hash of its content
  C.width   C.height   C.seconds             an image's pixels; the length of audio
  C.dhash                                    a hash that resized and re-encoded copies share
  C.text   C.a.b                             bytes as a string; a value in JSON
  sample.name   sample.set   sample.shard    its name; which set and file it is from
)";

constexpr std::string_view kEdits = R"(
Editing

This mount takes edits in any view, and shows them at once. They reach the set at a commit or the
unmount. `shardfs status` lists them, and `shardfs discard` forgets them.

  rm -r samples/<sample>                     drops it, as does rm of its file in files/ or folders/
  writing a column file                      changes the value; a bad one fails the close
  mv between values of by/ or folders/       sets that field; mkdir makes a new value
  mv within files/                           changes file_name, and the class if the folder was it
  writing x.txt beside x.jpg                 gives the column txt, at the commit; also json and npy

@repeated, @per and @beyond choose among the committed samples: commit other drops before using them.
)";

std::string summary(const Scope& scope) {
  const View& view = *scope.view;
  std::string text = percent_encode(base_name(view.set().path()));
  if (!view.is_root()) text += ", seen through " + percent_encode(view.path());
  text += fmt::format(": {}, {}\n", count_of(view.selection()->size(), "sample"),
                      count_of(view.columns().size(), "column"));
  if (!view.columns().empty()) text += '\n';
  for (size_t nth = 0; nth < std::min(view.columns().size(), kColumnsShown); ++nth) {
    const Column& column = scope.column(view.columns()[nth]);
    text += fmt::format("  {:<24} {}\n", column.name, describe(column));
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
  std::string text = summary(now).append(kTree);
  if (has_files_directory(scope)) text += kFiles;
  if (scope.snapshot->options.is_writable && scope.view->is_root()) text += kStaging;
  text += kSteps;
  if (scope.overlay() != nullptr) text += kEdits;
  return text_file(text + examples(now));
}

}  // namespace shardfs
