#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "formats/streams/shard_scan.h"
#include "formats/webdataset/members.h"
#include "formats/webdataset/tar_walk.h"

namespace shardfs {

// In a tar that records no schema, a field's name starts with what it is. In one that does, it is
// the column's name. The key's field observes a count of the keys. A member's observes the hash of
// each key, if its extension is numbered, as 12.jpg is.
constexpr std::string_view kKeyField = "k";
constexpr std::string_view kClassField = "c";
constexpr char kMemberField = 'm';  // The extension follows, as for the next.
constexpr char kMemberNameField = 'n';
constexpr char kJsonField = 'j';        // The name in the JSON follows.
constexpr char kDottedNameField = 'd';  // It has no values. An example for a refusal follows.

constexpr size_t kMaxExtensions = 1000;
constexpr size_t kMaxJsonColumns = 2000;
constexpr size_t kMaxClassFolders = 100'000;

// A field's traits: what values it had.
enum TarTrait : uint8_t {
  kHadInteger = 1,
  kHadOverInt32 = 2,
  kHadOverFloat64 = 4,  // An integer that a double would round.
  kHadFraction = 8,
  kHadText = 16,  // Or a number that fits no type.
  kHadNested = 32,
  kWasNoted = 64,  // In a tar that records its schema: a member's note had it.
};

// The folder that a key is in; empty if there is none.
std::string_view class_of_key(std::string_view key);

// Whether the files have names such as cat.12.jpg or a_jpg.rf.<hash>.jpg, in which the first dot
// starts no extension. Real numbered members, such as a video's frames, recur in many samples.
bool has_names_for_extensions(const std::vector<StreamField>& fields);

// What a file adds to its sample. The stated entries come after the implied ones of all members.
struct MemberEntries {
  uint32_t slot = 0;  // A sample has one member for each.
  std::string implied;
  std::string stated;
};

// Makes a scan's entries of members.
class MemberIndex {
 public:
  static std::unique_ptr<MemberIndex> make(ShardScan& scan, std::optional<Schema> recorded);

  virtual ~MemberIndex() = default;

  virtual void add_key(std::string_view key, std::string& entries) = 0;
  // The member's name is UTF-8.
  virtual void add_member(const TarMember& member, const std::string& extension,
                          MemberEntries& entries) = 0;
  virtual void finish() {}

 protected:
  explicit MemberIndex(ShardScan& scan) : scan_(scan) {}

  std::string_view start_of(const TarMember& member, uint64_t most = UINT64_MAX) {
    return read_member(scan_.stream(), window_, member.place, member.data_runs,
                       {0, std::min(member.size, most)}, scratch_);
  }

  ShardScan& scan_;
  JsonFields json_;

 private:
  StreamWindow window_;
  std::string scratch_;
};

}  // namespace shardfs
