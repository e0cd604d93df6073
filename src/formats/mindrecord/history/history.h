#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dataset/wrappers/overlay.h"
#include "formats/mindrecord/history/history_file.h"
#include "formats/mindrecord/read/shard_set.h"

namespace shardfs {

// What the history files beside a snapshot's shards say of it. One is believed only if it bears
// the marks of exactly those shards.
struct History {
  static History of(std::span<const std::shared_ptr<Shard>> shards);

  // Null if samples are named by position.
  const SampleNames* names() const {
    return file ? &file->head().names : union_names ? &*union_names : nullptr;
  }

  std::shared_ptr<const HistoryFile> file;  // Null for a union too.
  // Each member's names follow the last that the member before it ever gave.
  std::optional<SampleNames> union_names;
  uint64_t union_names_given = 0;
  std::vector<uint32_t> first_names = {0};  // Of a union's members.
  uint64_t bytes = 0;
  std::vector<std::string> problems;  // Why a history is missing or not believed.
  bool has_lost_edits = false;        // Otherwise it only logged appends, and names are as before.
};

// Refuses a union.
void require_single_set(const ShardSet& set);
// The head of the set's history. Without one, the head that its first commit would have left.
HistoryHead head_of(const ShardSet& set);
ShardMark mark_of(const Header& header, const ByteSource& bytes);
ShardMark mark_of(const Shard& shard);

// The set as a commit left it. Throws if that commit is not kept.
std::shared_ptr<const Overlay> past_set(const SharedSet& set, uint64_t commit);

}  // namespace shardfs
