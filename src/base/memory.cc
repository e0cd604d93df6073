#include "base/memory.h"

#include <unistd.h>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fail.h"
#include "base/file.h"
#include "base/text.h"

namespace shardfs {
namespace {

// What one version of cgroups calls its files and counters.
struct CgroupNames {
  std::string_view root;
  std::string_view hard_limit;
  std::string_view soft_limit;
  std::string_view usage;
  std::string_view counter_prefix;
};

constexpr CgroupNames kCgroup1 = {"/sys/fs/cgroup/memory", "memory.limit_in_bytes", "",
                                  "memory.usage_in_bytes", "total_"};
constexpr CgroupNames kCgroup2 = {"/sys/fs/cgroup", "memory.max", "memory.high", "memory.current",
                                  ""};

std::string kernel_text(const std::string& path) {
  try {
    return File::open(path, O_RDONLY).read_stream(1 << 20);
  } catch (const Error&) {
    return "";
  }
}

// The number that follows `key` at the start of a line.
std::optional<uint64_t> number_after(std::string_view text, std::string_view key) {
  for (std::string_view line : split(text, '\n')) {
    if (!line.starts_with(key)) continue;
    line.remove_prefix(std::min(line.find_first_not_of(' ', key.size()), line.size()));
    return parse_integer<uint64_t>(line.substr(0, line.find(' ')));
  }
  return std::nullopt;
}

struct Cgroup {
  const CgroupNames* names;
  std::string path;

  std::string text(std::string_view file) const {
    return file.empty() ? "" : kernel_text(fmt::format("{}{}/{}", names->root, path, file));
  }

  uint64_t limit() const {
    return std::min(number_after(text(names->hard_limit), "").value_or(UINT64_MAX),
                    number_after(text(names->soft_limit), "").value_or(UINT64_MAX));
  }

  // What the kernel cannot take back.
  uint64_t held() const {
    const std::string counters = text("memory.stat");
    uint64_t bytes = number_after(text(names->usage), "").value_or(0);
    for (const std::string_view cached : {"active_file ", "inactive_file "}) {
      const std::string key = fmt::format("{}{}", names->counter_prefix, cached);
      bytes -= std::min(bytes, number_after(counters, key).value_or(0));
    }
    return bytes;
  }
};

// The process's own and all above it: in a container, the mount's root may be its own.
std::vector<Cgroup> memory_cgroups() {
  std::vector<Cgroup> groups;
  const std::string memberships = kernel_text("/proc/self/cgroup");
  for (const std::string_view line : split(memberships, '\n')) {
    const std::string_view hierarchy = line.substr(0, line.find('/'));
    if (hierarchy != "0::" && !hierarchy.ends_with(":memory:")) continue;
    const CgroupNames* names = hierarchy == "0::" ? &kCgroup2 : &kCgroup1;
    for (std::string_view path = line.substr(hierarchy.size());;
         path = path.substr(0, path.rfind('/'))) {
      groups.push_back({names, std::string(path)});
      if (path.empty()) break;
    }
  }
  return groups;
}

uint64_t machine_memory() {
  return static_cast<uint64_t>(::sysconf(_SC_PHYS_PAGES)) * ::sysconf(_SC_PAGESIZE);
}

}  // namespace

uint64_t memory_limit() {
  uint64_t limit = machine_memory();
  for (const Cgroup& group : memory_cgroups()) limit = std::min(limit, group.limit());
  return limit;
}

uint64_t usable_memory() {
  const uint64_t machine = machine_memory();
  const auto kibibytes = number_after(kernel_text("/proc/meminfo"), "MemAvailable:");
  uint64_t usable = kibibytes ? *kibibytes << 10 : machine;
  for (const Cgroup& group : memory_cgroups()) {
    if (const uint64_t limit = group.limit(); limit < machine)
      usable = std::min(usable, limit - std::min(limit, group.held()));
  }
  return usable;
}

}  // namespace shardfs
