#include "fuse/staged_handle.h"

#include <utility>

#include "base/fail.h"
#include "ingest/source_tree.h"

namespace shardfs {

void set_unfinished_mark(const File& file, WriteState& state, bool marked) {
  Stat status{};
  if (state.is_marked == marked || ::fstat(file.descriptor(), &status) != 0) return;
  const mode_t mode = (status.st_mode & 0777) | (marked ? kUnfinishedBit : 0);
  if (::fchmod(file.descriptor(), mode) == 0) state.is_marked = marked;
}

StagedHandle::StagedHandle(File file, std::shared_ptr<WriteState> state, const Opening& opening)
    : file_(std::make_shared<File>(std::move(file))),
      state_(std::move(state)),
      is_writer_((opening.flags & O_ACCMODE) != O_RDONLY),
      size_limit_(opening.size_limit),
      last_writer_(opening.process) {
  const bool is_marked = opening.is_new || (file_->stat().st_mode & kUnfinishedBit) != 0;
  const std::lock_guard lock(state_->mutex);
  if (state_->writers == 0) {
    state_->is_marked = is_marked;
    state_->has_failed |= is_marked && !opening.is_new;
  }
  state_->open_files.push_back(file_);
  state_->writers += is_writer_ ? 1 : 0;
  is_unflushed_ = opening.is_new;
  state_->unflushed_writers += is_unflushed_ ? 1 : 0;
}

StagedHandle::~StagedHandle() {
  const std::lock_guard lock(state_->mutex);
  finish_changes();
  state_->writers -= is_writer_ ? 1 : 0;
  std::erase(state_->open_files, file_);
}

template <typename Change>
void StagedHandle::change(uint64_t end, const Change& apply) {
  const std::lock_guard lock(state_->mutex);
  if (!std::exchange(is_unflushed_, true)) ++state_->unflushed_writers;
  set_unfinished_mark(*file_, *state_, true);
  try {
    if (end > size_limit_) {
      fail(EFBIG, "{}: too large: a page of this set holds a file of at most {} bytes",
           file_->path(), size_limit_);
    }
    apply();
  } catch (const Error&) {
    state_->has_failed = true;
    throw;
  }
}

void StagedHandle::write(uint64_t offset, std::string_view bytes, pid_t process) {
  change(offset + bytes.size(), [&] {
    file_->write(offset, bytes);
    if (process != 0) last_writer_ = process;  // The kernel itself writes mapped pages back.
  });
}

void StagedHandle::truncate(uint64_t size) {
  change(size, [&] {
    file_->truncate(size);
    if (size == 0) state_->has_failed = false;
  });
}

void StagedHandle::allocate(int mode, uint64_t offset, uint64_t length) {
  int unsupported = 0;
  change(offset + length, [&] {
    if (::fallocate(file_->descriptor(), mode, static_cast<off_t>(offset),
                    static_cast<off_t>(length)) == 0) {
      return;
    }
    if (errno != EOPNOTSUPP) fail_system(file_->path(), "allocate");
    unsupported = errno;  // No failure of the file: the caller writes instead.
  });
  if (unsupported != 0) fail_system(file_->path(), "allocate", unsupported);
}

void StagedHandle::sync() {
  try {
    file_->sync();
  } catch (const Error&) {
    change(0, [] { throw; });
  }
}

void StagedHandle::flush(pid_t process) {
  const std::lock_guard lock(state_->mutex);
  // A child that closes an inherited descriptor says nothing about its parent's writing.
  if (process == last_writer_) finish_changes();
}

void StagedHandle::finish_changes() {
  if (std::exchange(is_unflushed_, false)) --state_->unflushed_writers;
  if (state_->unflushed_writers == 0 && !state_->has_failed) {
    set_unfinished_mark(*file_, *state_, false);
  }
}

}  // namespace shardfs
