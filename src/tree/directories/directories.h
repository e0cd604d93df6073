#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tree/core/node.h"

// The shapes that most directories have.
namespace shardfs {

// Called for each request, so that a directory does not keep its members alive.
using MemberSource = std::function<std::shared_ptr<const Members>(const View&)>;

// Which of a view's members a listing has.
struct Subset {
  MemberSource stored;  // Without pending edits.
  Place place;
  std::optional<ValueTest> test = {};  // What sets them apart, if anything does.
};

// One sample's column files.
DirectoryPtr sample_directory(const Scope& scope, uint32_t sample);
// A directory for each member.
DirectoryPtr sample_listing(const Scope& scope, Subset subset);
// A column's file for each member.
DirectoryPtr cell_listing(const Scope& scope, size_t column, Subset subset);

// A directory for each of the view's columns that `is_listed`. `open` is asked about any column
// of the set, and returns null if it has no directory.
DirectoryPtr column_listing(const Scope& scope, bool (*is_listed)(const Scope&, size_t column),
                            std::function<DirectoryPtr(const Scope&, size_t column)> open);

bool is_index_field(const Scope& scope, size_t column);

struct FixedEntry {
  std::string name;
  Kind kind;
  std::function<Child(const Scope&)> open;
};

// A few entries that are known beforehand.
DirectoryPtr fixed_directory(const Scope& scope, std::vector<FixedEntry> entries);

}  // namespace shardfs
