#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/common/format.h"
#include "formats/streams/compressed/decompressor.h"

namespace shardfs {

// A column as a shard stores it.
struct MdsColumn {
  std::string name;
  std::string encoding;
  uint32_t size = 0;  // It is 0 if each sample says how large its value is.

  bool operator==(const MdsColumn&) const = default;
};

// What index.json says of a shard's plain file, or of its compressed one.
struct MdsFile {
  std::string path;
  uint64_t bytes = 0;
  std::map<std::string, std::string> hashes;  // In hex, by their names in Python.
};

struct MdsEntry {
  // Neighbours share them if they are equal.
  std::shared_ptr<const std::vector<MdsColumn>> columns;
  uint64_t samples = 0;
  MdsFile plain;
  std::optional<MdsFile> compressed;
  std::string compression;  // As `streaming` names it, without the level.
};

// Whether the file starts as the index.json of MosaicML's `streaming` does.
bool is_mds_index(const ByteSource& file);
// Throws if a shard is of another format than MDS, or lies outside the index's folder.
std::vector<MdsEntry> read_mds_index(const ByteSource& file);
// Throws if the shard's compression is one that cannot be read.
Compression compression_of(const MdsEntry& entry);
// Reads all of the file, and says how it differs from the index's hashes. Empty if it does not.
std::string hash_fault(const MdsFile& described, const ByteSource& file);

}  // namespace shardfs
