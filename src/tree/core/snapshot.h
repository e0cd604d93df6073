#pragma once

#include <map>
#include <memory>
#include <vector>

#include "query/view.h"
#include "tree/core/cell_contents.h"
#include "tree/core/namespace.h"

namespace shardfs {

// A column of paths, and the bytes column that holds those files.
struct FileColumns {
  size_t name;
  size_t content;
};

// What all nodes share, from one commit to the next.
struct Snapshot {
  // Throws if the options name a column that does not fit.
  Snapshot(const Dataset& set, TreeOptions tree_options,
           std::shared_ptr<const EditedTree> pending = nullptr);
  // For the set that a step leads to from `from`, which has other columns and takes no edits.
  Snapshot(const Dataset& set, const std::shared_ptr<const Snapshot>& from);

  // That of the mount's root, which this one was reached from.
  const Snapshot& root() const { return reached_from ? reached_from->root() : *this; }

  const TreeOptions options;
  const Extensions extensions;
  const std::vector<FileColumns> file_columns;
  const timespec modified;
  // By kind, the columns whose files show beside the samples' own in files/ and folders/.
  const std::map<uint32_t, uint32_t> side_columns;
  const std::shared_ptr<const EditedTree> overlay;  // Null unless the mount shows pending edits.
  std::shared_ptr<const Snapshot> reached_from;
};

// The column that settles another's bins and category codes.
struct ReferenceColumn {
  const Dataset& set;
  size_t position;

  const Column& column() const { return set.schema().columns[position]; }
};

// The view that a node belongs to. It is cheap to copy and to keep.
struct Scope {
  std::shared_ptr<const Snapshot> snapshot;
  std::shared_ptr<const View> view;

  const Catalog& catalog() const { return view->catalog(); }
  const Dataset& set() const { return view->set(); }
  const Column& column(size_t position) const { return catalog().column(position); }
  // Only for a stored column. Its namesake in the set of `bins_from`, or else the column itself.
  ReferenceColumn reference_column(size_t position) const;

  const EditedTree* overlay() const { return snapshot->overlay.get(); }
  // It gives pending values, which set() does not have.
  std::unique_ptr<Cursor> cursor() const;
  // For a file that is rendered: a view and a set with the edits that are pending now.
  Scope as_edited() const;

  // Appends the absolute path of the cell's file under the first columns/ that has it.
  void append_path(std::string& out, Cursor& cursor, Cell cell) const;
};

}  // namespace shardfs
