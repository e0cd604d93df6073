#pragma once

#include <functional>

#include "tree/core/node.h"

namespace shardfs {

// A rendered file's size costs a pass over the view. `ls -l` only prints it, but rsync or tar would
// cut a copy short by a wrong one, and they ask in the same way. So only the caller tells them
// apart.
//
// While one lives, `is_only_listing` answers for the lookups on this thread.
class Glance {
 public:
  explicit Glance(std::function<bool()> is_only_listing);
  Glance(const Glance&) = delete;
  Glance& operator=(const Glance&) = delete;
  ~Glance();

  static bool is_enough();
  // What `find` gives, or if that takes more than a moment, null.
  static FilePtr at(const std::function<FilePtr()>& find);

 private:
  std::function<bool()> is_only_listing_;
};

}  // namespace shardfs
