#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tree/core/snapshot.h"

// The columns and the parts of a view that layouts go by. Each part is a Scope of its own, in the
// view's order, so rendered_file() and View::cached() work on it. Its members are found when they
// are first wanted.
namespace shardfs {

// A stored column that the view has.
std::optional<size_t> shown_column(const Scope& scope, std::string_view name);
// The same, if it holds strings.
std::optional<size_t> shown_string_column(const Scope& scope, std::string_view name);

enum class MediaKind : uint8_t { kOther, kImage, kAudio, kVideo };
// Takes any letter case.
MediaKind media_kind_of(std::string_view extension);
// By a few of its samples.
MediaKind media_kind_in(const Scope& scope, size_t column);
// The view's bytes column of such files. Of several, it takes the one that `-o content=` names, or
// else the first that is not named like a mask.
std::optional<size_t> media_column(const Scope& scope, MediaKind kind);

struct ViewSplit {
  std::string name;  // Safe as a file's name, and as a line.
  Scope scope;
};
// Those that the view has samples of, by name, and at least one. A set without splits has `train`.
// Beside other splits, the samples that have none are in `unsplit`.
std::vector<ViewSplit> splits_of(const Scope& scope);
// For a layout without splits: a sentence that says so, if the view has several.
std::vector<std::string> splits_not_held(const Scope& scope);

// In the next two, `key` tells the parts from the view's others.

// The members that pass. The cursor also serves computed fields. All cores ask.
Scope part_where(const Scope& scope, std::string_view key,
                 std::function<bool(Cursor&, uint32_t sample)> passes);
// The members in one bucket of a partition of them, which `partition` gets from the view's cache.
Scope part_in(const Scope& scope, std::string_view key,
              std::function<std::shared_ptr<const Partition>()> partition, uint32_t bucket);
// The members at the positions from `first` to before `end`.
Scope part_between(const Scope& scope, uint64_t first, uint64_t end);

}  // namespace shardfs
