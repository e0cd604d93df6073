#pragma once

#include <string>

#include "base/files/file.h"
#include "base/json.h"
#include "fuse/adapter/mount_table.h"

namespace shardfs {

// A command that is given a mount point opens the set itself, for which it needs the mount's
// endpoint, key file or signed URLs. No file and no mount table may hold those, so the daemon tells
// them over a socket, and only to its own user.
class AccessHandover {
 public:
  // `device` is the mount's.
  explicit AccessHandover(const std::string& device);

  // It is readable when a command asks. It is -1 if there is nothing to hand over.
  int descriptor() const { return listener_.descriptor(); }
  void answer() const;

 private:
  Json access_;
  File listener_;
};

// Does nothing if the mount is another user's, or hands nothing over.
void adopt_access_of(const MountEntry& mount);
// False, too, if the mount is another user's.
bool was_given_key(const MountEntry& mount);

}  // namespace shardfs
