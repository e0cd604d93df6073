#pragma once

#include <cstdint>

#include "base/file.h"
#include "store/set_name.h"

namespace shardfs {

// The right to write one set. The kernel releases it when the process dies.
class SetLock {
 public:
  struct Holder {
    bool is_present = false;
    bool is_busy = false;  // Writing now, as opposed to an idle mount.
    uint64_t address = 0;  // What it published, or 0.
  };

  // Starts out busy. Throws EBUSY if another writer holds the set.
  explicit SetLock(SetName name);
  SetLock(const SetLock&) = delete;
  SetLock& operator=(const SetLock&) = delete;
  ~SetLock();

  // Needs no write access.
  static Holder holder(const SetName& name);

  const SetName& name() const { return name_; }
  void set_busy(bool busy) const;
  // Tells other processes how to reach this one, with a number from 3 to 2^62.
  void publish(uint64_t address) const;

 private:
  SetName name_;
  File file_;
};

}  // namespace shardfs
