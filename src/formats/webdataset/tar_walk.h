#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "formats/streams/compressed/archive_reader.h"
#include "formats/streams/shard_stream.h"

struct archive_entry;

namespace shardfs {

// The extended attribute of a tar's first member in which we record the schema.
std::string schema_attribute();
// The one of any member that holds its note, as RecordedMembers describes.
constexpr std::string_view kNoteAttribute = "user.shardfs.note";

enum class MemberKind : uint8_t { kFile, kHardLink, kSymlink, kFolder, kSpecial };

struct TarMember {
  std::string name;  // As it is stored, in any encoding.
  MemberKind kind = MemberKind::kFile;
  StreamRange place;
  uint64_t size = 0;  // More than the place's if it is sparse.
  // Of a sparse file: the StreamRanges in it that are stored, one after another.
  std::string data_runs;
  std::string target;  // Of a link.
  std::string recorded_schema;
  std::string note;
  bool follows_end_mark = false;
};

bool starts_tar(std::string_view start);

// Goes through a tar's headers, and on through any tar that follows its end.
class TarWalk {
 public:
  explicit TarWalk(const ShardStream& stream) : stream_(stream) {}

  // A member that is whole, until the next call; null at the end. Throws damage.
  const TarMember* next();
  // After damage: the name of the member that it cut off, if any.
  const std::string& cut_name() const { return cut_name_; }

 private:
  void start_archive();
  uint64_t position() const;
  void describe_member(archive_entry* entry);
  bool pass_end_mark();
  void suspect_last_member();
  [[noreturn]] void fail_at_header();

  const ShardStream& stream_;
  StreamWindow window_{WindowUse::kScan};
  std::unique_ptr<ArchiveReader> reader_;
  uint64_t start_ = 0;   // Of the archive that the reader has.
  uint64_t handed_ = 0;  // The end of what the reader has been given.
  uint64_t header_ = 0;  // Where the next header should be.
  bool has_met_end_ = false;
  TarMember member_;
  std::string cut_name_;
};

// A part of a member, with zeros for the holes of a sparse one.
std::string_view read_member(const ShardStream& stream, StreamWindow& window, StreamRange place,
                             std::string_view data_runs, StreamRange part, std::string& scratch);

}  // namespace shardfs
