#include "store/set_lock.h"

#include <unistd.h>

#include "base/fail.h"

namespace shardfs {
namespace {

constexpr off_t kHeldByte = 0;
constexpr off_t kBusyByte = 1;
// The address is the position of a lock past this byte, so publishing works on a full disk.
constexpr off_t kAddressBase = 2;

struct flock lock_range(int type, off_t start, off_t length) {
  struct flock range {};
  range.l_type = static_cast<int16_t>(type);
  range.l_whence = SEEK_SET;
  range.l_start = start;
  range.l_len = length;
  return range;
}

bool try_lock(const File& file, int type, off_t start, off_t length) {
  struct flock range = lock_range(type, start, length);
  if (::fcntl(file.descriptor(), F_OFD_SETLK, &range) == 0) return true;
  if (errno != EAGAIN && errno != EACCES) fail_system(file.path(), "lock");
  return false;
}

// Where the holder's lock on the range starts.
std::optional<off_t> locked_from(const File& file, off_t start, off_t length) {
  struct flock range = lock_range(F_RDLCK, start, length);
  if (::fcntl(file.descriptor(), F_OFD_GETLK, &range) != 0 || range.l_type == F_UNLCK) {
    return std::nullopt;
  }
  return range.l_start;
}

}  // namespace

SetLock::SetLock(SetName name) : name_(std::move(name)) {
  // The last holder removes the file, so a lock counts only on the file that is there now.
  while (true) {
    file_ = File::open(name_.lock(), O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK);
    if (!try_lock(file_, F_WRLCK, kHeldByte, 2)) {
      fail(EBUSY, "{}: another writer holds the set", name_.path());
    }
    const auto current = stat_path(name_.lock());
    if (current && same_file(*current, file_.stat())) return;
  }
}

SetLock::~SetLock() { ::unlink(file_.path().c_str()); }

SetLock::Holder SetLock::holder(const SetName& name) {
  const int descriptor = ::open(name.lock().c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return {};
  const File file(descriptor, name.lock());
  const bool is_busy = locked_from(file, kBusyByte, 1).has_value();
  const bool is_present = locked_from(file, kHeldByte, 1).has_value();
  const off_t start = locked_from(file, kAddressBase, 0).value_or(0);
  return {is_present, is_busy, start > kAddressBase ? static_cast<uint64_t>(start) : 0};
}

void SetLock::set_busy(bool busy) const { try_lock(file_, busy ? F_WRLCK : F_UNLCK, kBusyByte, 1); }

void SetLock::publish(uint64_t address) const {
  try_lock(file_, F_WRLCK, static_cast<off_t>(address), 1);
}

}  // namespace shardfs
