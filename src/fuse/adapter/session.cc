#include "fuse/adapter/session.h"

#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "fuse/adapter/mount_table.h"

namespace shardfs {
namespace {

using SessionPointer = std::unique_ptr<fuse_session, decltype(&fuse_session_destroy)>;

// libfuse and fusermount3 give their reasons on standard error. This collects them, so that a
// failure can be one line.
class CapturedErrors {
 public:
  CapturedErrors() { ::dup2(capture_.descriptor(), STDERR_FILENO); }
  CapturedErrors(const CapturedErrors&) = delete;
  CapturedErrors& operator=(const CapturedErrors&) = delete;
  ~CapturedErrors() { ::dup2(original_.descriptor(), STDERR_FILENO); }

  std::string text() const {
    std::string lines(trim(capture_.read(0, std::min<uint64_t>(capture_.size(), 1000))));
    std::ranges::replace(lines, '\n', ' ');
    return lines;
  }

 private:
  const File original_{::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0), "standard error"};
  const File capture_{::memfd_create("errors", MFD_CLOEXEC), "standard error"};
};

SessionPointer new_session(const std::vector<std::string>& options, Filesystem* filesystem) {
  std::vector<std::string> words = {"shardfs"};
  for (const std::string& option : options) {
    words.emplace_back("-o");
    for (const char c : option) {
      if (c == ',' || c == '\\') words.back() += '\\';
      words.back() += c;
    }
  }
  std::vector<char*> pointers;
  pointers.reserve(words.size());
  for (std::string& word : words) pointers.push_back(word.data());
  fuse_args arguments{static_cast<int>(pointers.size()), pointers.data(), 0};
  const CapturedErrors errors;
  SessionPointer session(
      fuse_session_new(&arguments, &filesystem_operations(), sizeof(fuse_lowlevel_ops), filesystem),
      fuse_session_destroy);
  fuse_opt_free_args(&arguments);
  if (!session) refuse("{}; `shardfs mount --help` lists the options", errors.text());
  return session;
}

std::string advice(std::string_view complaint) {
  if (!stat_path("/dev/fuse")) {
    return "there is no /dev/fuse: run `modprobe fuse`, or start the container with --device "
           "/dev/fuse --cap-add SYS_ADMIN; `shardfs copy` and Python's shardfs.open need no FUSE";
  }
  if (::access("/dev/fuse", R_OK | W_OK) != 0) {
    return "no right to use /dev/fuse: have root run `chmod 666 /dev/fuse`";
  }
  if (complaint.find("user_allow_other") != std::string_view::npos) {
    return "allow_other is not permitted: have root add the line user_allow_other to "
           "/etc/fuse.conf";
  }
  if (complaint.find("exec fusermount3") != std::string_view::npos ||
      complaint.find("posix_spawn") != std::string_view::npos) {
    return "fusermount3 is missing: install the package fuse3";
  }
  if (complaint.find("not permitted") != std::string_view::npos) {
    if (::geteuid() != 0) {
      return fmt::format(
          "{}; fusermount3 must be setuid root, as the package fuse3 installs it, or "
          "work in `unshare --map-root-user --mount`",
          complaint);
    }
    return fmt::format("{}; a container needs --device /dev/fuse --cap-add SYS_ADMIN", complaint);
  }
  return std::string(complaint);
}

std::vector<std::string> kernel_options(const Filesystem& filesystem, const std::string& source,
                                        const std::vector<std::string>& given) {
  std::vector<std::string> options = {"fsname=" + source};
  options.insert(options.end(), given.begin(), given.end());
  options.emplace_back("subtype=shardfs");
  if (filesystem.staging == nullptr) options.emplace_back("ro");
  // Checking modes costs requests, and only a shared mount has anyone to keep out.
  if (std::ranges::any_of(given, [](auto& option) { return option.starts_with("allow_"); })) {
    options.emplace_back("default_permissions");
  }
  return options;
}

}  // namespace

void check_libfuse_options(const std::vector<std::string>& options,
                           const std::vector<std::string>& known) {
  for (const std::string& option : options) {
    try {
      new_session({option}, nullptr);
    } catch (const Error&) {
      const std::string key = option.substr(0, option.find('='));
      refuse("unknown option {}; {}", quote(option),
             suggestion(key, known, "`shardfs mount --help` lists the options"));
    }
  }
}

Session::Session(Filesystem& filesystem, const std::string& source, std::string mount_point,
                 const std::vector<std::string>& options)
    : session_(new_session(kernel_options(filesystem, source, options), &filesystem)),
      mount_point_(std::move(mount_point)) {
  list_for_umount(source, mount_point_);
  const CapturedErrors errors;
  if (fuse_session_mount(get(), mount_point_.c_str()) != 0) {
    unlist_for_umount(mount_point_);
    fail(EPERM, "{}: cannot mount: {}", mount_point_, advice(errors.text()));
  }
  try {
    device_ = mount_at(mount_point_).value_or(MountEntry{}).device;
  } catch (const std::exception&) {
    fuse_session_unmount(get());
    throw;
  }
}

Session::~Session() {
  // If this filesystem lives on elsewhere, what is at the mount point now is someone else's.
  if (!is_connected() || is_at_mount_point()) fuse_session_unmount(get());
  unlist_for_umount(mount_point_);
}

bool Session::is_connected() const {
  pollfd connection{fuse_session_fd(get()), 0, 0};
  return ::poll(&connection, 1, 0) != 1;
}

bool Session::is_at_mount_point() const {
  try {
    return mount_at(mount_point_).value_or(MountEntry{}).device == device_;
  } catch (const std::exception&) {
    return true;  // The last commit must not fail over this, and is more careful if it is.
  }
}

bool Session::push(Inode inode, std::string_view bytes) const {
  fuse_bufvec buffer{};
  buffer.count = 1;
  buffer.buf[0].size = bytes.size();
  buffer.buf[0].mem = const_cast<char*>(bytes.data());
  return fuse_lowlevel_notify_store(get(), inode, 0, &buffer, FUSE_BUF_NO_SPLICE) == 0;
}

void Session::drop(Inode inode) const { fuse_lowlevel_notify_inval_inode(get(), inode, 0, 0); }

void Session::invalidate(const Namespace::Name& name) const {
  fuse_lowlevel_notify_inval_entry(get(), name.parent, name.name.c_str(), name.name.size());
}

}  // namespace shardfs
