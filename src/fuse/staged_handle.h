#pragma once

#include <memory>
#include <string_view>

#include "fuse/staged_nodes.h"

namespace shardfs {

// An open staged file. It keeps the file marked unfinished from a change until its writer closes
// it, and after a failed change until it is emptied, so that a cut-off file is never committed.
class StagedHandle {
 public:
  struct Opening {
    int flags;
    pid_t process;
    uint64_t size_limit;
    bool is_new;  // Created with the mark already on it.
  };

  StagedHandle(File file, std::shared_ptr<WriteState> state, const Opening& opening);
  StagedHandle(const StagedHandle&) = delete;
  StagedHandle& operator=(const StagedHandle&) = delete;
  ~StagedHandle();

  const File& file() const { return *file_; }

  void write(uint64_t offset, std::string_view bytes, pid_t process);
  void truncate(uint64_t size);
  void allocate(int mode, uint64_t offset, uint64_t length);
  void sync();
  // A process closed one of the handle's descriptors.
  void flush(pid_t process);

 private:
  template <typename Change>
  void change(uint64_t end, const Change& apply);
  void finish_changes();

  std::shared_ptr<const File> file_;
  std::shared_ptr<WriteState> state_;
  const bool is_writer_;
  const uint64_t size_limit_;
  pid_t last_writer_;
  bool is_unflushed_ = false;
};

// The caller holds the state's mutex.
void set_unfinished_mark(const File& file, WriteState& state, bool marked);

}  // namespace shardfs
