#pragma once

#include <string>

#include "formats/mindrecord/read/shard.h"

namespace shardfs {

// How a history knows its shards: by what a copy, a new name and a repair leave as it is.
struct ShardMark {
  std::string outline;  // A hash of the header's columns, pages and edit note.
  // Short hashes of the bytes at the ends of the rows. A shard that an edit wrote needs none, as
  // no other has its note.
  std::string probes;
};

bool was_edited(const Header& header);
std::string outline_of(const Header& header);
ShardMark mark_of(const Header& header, const ByteSource& bytes);
ShardMark mark_of(const Shard& shard);
// Lets one probe differ: a flipped bit must not cost the samples their names.
bool bears_mark(const Shard& shard, const ShardMark& mark);

}  // namespace shardfs
