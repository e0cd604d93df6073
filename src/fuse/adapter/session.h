#pragma once

#include <memory>
#include <string>
#include <vector>

#include "fuse/adapter/operations.h"

namespace shardfs {

// Throws unless libfuse knows every option, and then suggests one of `known`.
void check_libfuse_options(const std::vector<std::string>& options,
                           const std::vector<std::string>& known);

// A filesystem that is mounted, with the connection over which its requests come.
class Session {
 public:
  // Failures say what to do about them.
  Session(Filesystem& filesystem, const std::string& source, std::string mount_point,
          const std::vector<std::string>& options);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  // Detaches the mount if it is still there.
  ~Session();

  fuse_session* get() const { return session_.get(); }
  const std::string& mount_point() const { return mount_point_; }
  const std::string& device() const { return device_; }
  // False once the filesystem is mounted nowhere and none of its files is open.
  bool is_connected() const;
  // Also if the mount table cannot be read.
  bool is_at_mount_point() const;

  // These must not be called while serving a request, but for a push of no bytes.
  bool push(Inode inode, std::string_view bytes) const;
  void drop(Inode inode) const;
  void invalidate(const Namespace::Name& name) const;

 private:
  std::unique_ptr<fuse_session, decltype(&fuse_session_destroy)> session_;
  std::string mount_point_;
  std::string device_;
};

}  // namespace shardfs
