#include "fuse/mount_table.h"

#include <spawn.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

#include "base/fail.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

namespace shardfs {
namespace {

// The kernel writes spaces and the like as a backslash and three octal digits.
std::string unescape(std::string_view field) {
  std::string text;
  for (size_t at = 0; at < field.size(); ++at) {
    auto byte = static_cast<unsigned char>(field[at]);
    if (byte == '\\' && field.size() - at > 3) {
      std::from_chars(&field[at + 1], &field[at + 1] + 3, byte, 8);
      at += 3;
    }
    text += static_cast<char>(byte);
  }
  return text;
}

std::string link_target(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::read_symlink(path, ignored).string();
}

bool uses(const std::string& process, const std::string& mount_point) {
  std::vector<std::string> links = {process + "/cwd"};
  try {
    for (const DirectoryEntry& entry : File::open_directory(process + "/fd").list()) {
      links.push_back(fmt::format("{}/fd/{}", process, entry.name));
    }
  } catch (const Error&) {
    return false;  // It has ended, or is another user's.
  }
  return std::ranges::any_of(
      links, [&](const std::string& link) { return is_within(link_target(link), mount_point); });
}

// Returns what fusermount3 complained of; empty if it succeeded.
std::string run_fusermount(const std::string& mount_point, bool lazily) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail_system(mount_point, "unmount");
  const File output(ends[0], "pipe");
  File input(ends[1], "pipe");
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, input.descriptor(), STDERR_FILENO);
  std::array<std::string, 4> words = {"fusermount3", lazily ? "-uz" : "-u", "--", mount_point};
  const std::array<char*, 5> arguments = {words[0].data(), words[1].data(), words[2].data(),
                                          words[3].data(), nullptr};
  pid_t child = 0;
  const int code =
      ::posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (code != 0) fail_system(mount_point, "run fusermount3, from the package fuse3", code);
  input = {};
  int status = 0;
  ::waitpid(child, &status, 0);
  if (status == 0) return "";
  std::string complaint(1024, '\0');
  complaint.resize(std::max<ssize_t>(::read(output.descriptor(), complaint.data(), 1024), 0));
  return complaint.empty() ? "fusermount3 failed" : std::string(trim(complaint));
}

}  // namespace

std::optional<MountEntry> mount_at(const std::string& path) {
  std::optional<MountEntry> found;
  std::ifstream table("/proc/self/mountinfo");
  for (std::string line; std::getline(table, line);) {
    const auto fields = split(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    if (fields.end() - dash < 4 || dash - fields.begin() < 6 || unescape(fields[4]) != path)
      continue;
    found = MountEntry{std::string(fields[2]), path, unescape(dash[2]), dash[1] == "fuse.shardfs",
                       dash[3].starts_with("ro")};
  }
  return found;
}

std::string mount_point_path(const std::string& spelled) {
  std::string path = spelled;
  while (path.size() > 2 && path.ends_with("/.")) path.resize(path.size() - 2);
  path = absolute_path(path);
  constexpr int kMostLinks = 40;
  for (int links = 0; links < kMostLinks && !mount_at(path); ++links) {
    const std::string target = link_target(path);
    if (target.empty()) break;
    path = absolute_path(target.starts_with('/') ? target : join_path(parent_of(path), target));
  }
  return path;
}

std::vector<std::string> processes_using(const std::string& mount_point) {
  std::vector<std::string> users;
  for (const DirectoryEntry& entry : File::open_directory("/proc").list()) {
    const std::string process = "/proc/" + entry.name;
    if (!is_digits(entry.name) || !uses(process, mount_point)) continue;
    std::string command;
    std::getline(std::ifstream(process + "/comm"), command);
    users.push_back(fmt::format("{} ({})", command, entry.name));
  }
  return users;
}

void unmount_path(const std::string& mount_point, bool lazily) {
  if (::umount2(mount_point.c_str(), UMOUNT_NOFOLLOW | (lazily ? MNT_DETACH : 0)) == 0) return;
  if (errno != EPERM && errno != EBUSY) fail_system(mount_point, "unmount");
  const std::string complaint = errno == EBUSY ? "busy" : run_fusermount(mount_point, lazily);
  if (complaint.empty()) return;
  if (!complaint.ends_with("busy")) fail(EPERM, "{}: cannot unmount: {}", mount_point, complaint);
  const std::vector<std::string> users = processes_using(mount_point);
  fail(EBUSY, "{}: busy: in use by {:.300}; it stays mounted, and nothing was committed",
       mount_point, users.empty() ? "some process" : join(users, ", "));
}

}  // namespace shardfs
