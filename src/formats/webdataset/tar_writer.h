#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "formats/common/shard_writer.h"

namespace shardfs {

// Takes the members that samples become, in order: for a file, or for a TarOutline.
class TarMemberSink {
 public:
  virtual ~TarMemberSink() = default;

  // Gives the next member a note, as RecordedMembers describes.
  void note_next(std::string note) { note_ = std::move(note); }
  // Its contents are `head` and then `rest`.
  virtual void add(std::string_view name, std::string_view head, std::string_view rest) = 0;
  // Whether the rows have no bytes for this column's values, but only say which are there.
  virtual bool is_unread(size_t /*column*/) const { return false; }
  // A member that holds such a value: its bytes, or an array as a .npy file.
  virtual void add_unread(std::string_view /*name*/, size_t /*column*/) {}
  virtual void finish() = 0;

 protected:
  std::string take_note() { return std::exchange(note_, {}); }

 private:
  std::string note_;
};

std::unique_ptr<ShardWriter> make_member_writer(const OutputPlan& plan,
                                                std::unique_ptr<TarMemberSink> members);

}  // namespace shardfs
