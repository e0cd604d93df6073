#pragma once

#include <string>
#include <vector>

#include "formats/common/format.h"

namespace shardfs {

// Opens the file now, and again whenever the pool has closed it. If it is then no longer the same,
// reading is unavailable.
ShardBytes open_pooled(const std::string& location, Context& context);

// Text that tells one state of a file from another, for what the user's cache keeps about it.
std::string stamp_of(const ByteSource::Status& status);

// Whether any later change would give the file another stamp. It waits out kFileTimeStep, but not
// the steps of 2 s that some filesystems have.
bool has_telling_stamp(const ByteSource::Status& status, bool is_remote);

// A set whose samples are those of its files, one after another. It answers all that depends only
// on the files, so a format adds just a schema and a cursor.
class FileSet : public FormatSet {
 public:
  FileSet(std::string set_path, std::string_view title, Context& set_context)
      : FormatSet(set_context), path_(std::move(set_path)), title_(title) {}

  std::string path() const final { return path_; }
  std::string format() const override { return title_; }
  std::vector<ShardFacts> shard_facts() const override { return facts_; }
  // The damage of each salvaged shard.
  std::vector<std::string> warnings() const override;
  uint64_t size() const final { return starts_.total(); }
  std::string fingerprint() const override;
  timespec modified(uint64_t sample) const override { return facts_[shard_of(sample)].modified; }

  size_t shard_of(uint64_t sample) const { return starts_.part_of(sample); }
  uint64_t first_sample(size_t shard) const { return starts_[shard]; }

 protected:
  // The file must live as long as the set. Throws if the set would have too many samples.
  // `side_version` is the sum of the versions of any other files that its samples come from.
  void add_shard(const ByteSource& file, uint64_t samples,
                 decltype(ShardFacts::details) details = {}, std::string damage = {},
                 uint64_t side_version = 0);

 private:
  std::string path_;
  std::string title_;
  std::vector<const ByteSource*> files_;
  std::vector<ShardFacts> facts_;
  PartStarts starts_;
};

}  // namespace shardfs
