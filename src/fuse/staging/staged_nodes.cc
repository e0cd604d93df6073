#include "fuse/staging/staged_nodes.h"

#include <xxhash.h>

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/bytes.h"
#include "base/fail.h"
#include "base/files/path.h"

namespace shardfs {

StagedNodes::StagedNodes() { nodes_[kStagingRoot] = {}; }

std::string StagedNodes::key(Inode parent, const std::string& name) {
  std::string bytes;
  append_little(bytes, parent);
  return bytes += name;
}

// It comes from the name, so that a file has it again after the kernel has forgotten it.
Inode StagedNodes::free_number(const std::string& name_key) const {
  for (uint64_t hash = XXH3_64bits(name_key.data(), name_key.size());; ++hash) {
    const Inode inode = kStagingBit | hash % kStagingBit;
    if (!nodes_.contains(inode)) return inode;
  }
}

Inode StagedNodes::detach(Inode parent, const std::string& name) {
  if (const auto listed = spellings_.find(parent); listed != spellings_.end()) {
    listed->second.erase(name);
  }
  const auto found = by_name_.extract(key(parent, name));
  if (!found) return 0;
  nodes_.at(found.mapped()).parent = 0;
  return found.mapped();
}

void StagedNodes::attach(Inode inode, const Namespace::Name& name) {
  if (inode == 0) return;
  StagedNode& node = nodes_[inode];
  node.parent = name.parent;
  node.name = name.name;
  by_name_[key(name.parent, name.name)] = inode;
}

Inode StagedNodes::remember(Inode parent, const std::string& name, const Stat& status) {
  const std::lock_guard lock(mutex_);
  const auto known = by_name_.find(key(parent, name));
  Inode inode = known == by_name_.end() ? 0 : known->second;
  if (inode == 0 || nodes_.at(inode).disk_inode != status.st_ino) {
    if (inode != 0) detach(parent, name);
    inode = free_number(key(parent, name));
    attach(inode, {parent, name});
  }
  StagedNode& node = nodes_.at(inode);
  node.disk_inode = status.st_ino;
  ++node.lookups;
  return inode;
}

void StagedNodes::forget(Inode inode, uint64_t lookups) {
  const std::lock_guard lock(mutex_);
  const auto found = nodes_.find(inode);
  if (inode == kStagingRoot || found == nodes_.end()) return;
  StagedNode& node = found->second;
  node.lookups -= std::min(lookups, node.lookups);
  if (node.lookups > 0) return;
  if (node.parent != 0) by_name_.erase(key(node.parent, node.name));
  spellings_.erase(inode);
  nodes_.erase(found);
}

void StagedNodes::pin(Inode inode) {
  const std::lock_guard lock(mutex_);
  for (auto at = nodes_.find(inode); at != nodes_.end(); at = nodes_.find(at->second.parent)) {
    ++at->second.lookups;
    at->second.is_pinned = true;
  }
}

void StagedNodes::renumber(Inode inode, const Stat& status) {
  const std::lock_guard lock(mutex_);
  if (const auto found = nodes_.find(inode); found != nodes_.end()) {
    found->second.disk_inode = status.st_ino;
  }
}

Inode StagedNodes::number_of(const Namespace::Name& name) const {
  const std::string name_key = key(name.parent, name.name);
  const std::lock_guard lock(mutex_);
  const auto known = by_name_.find(name_key);
  return known == by_name_.end() ? free_number(name_key) : known->second;
}

bool StagedNodes::knows_spelling(const Namespace::Name& name) const {
  const std::lock_guard lock(mutex_);
  const auto listed = spellings_.find(name.parent);
  return by_name_.contains(key(name.parent, name.name)) ||
         (listed != spellings_.end() && listed->second.contains(name.name));
}

void StagedNodes::note_spellings(Inode folder, std::vector<DirectoryEntry> listing) {
  std::unordered_set<std::string> names;
  for (DirectoryEntry& entry : listing) names.insert(std::move(entry.name));
  const std::lock_guard lock(mutex_);
  spellings_[folder] = std::move(names);
}

std::optional<std::string> StagedNodes::trace(Inode inode) const {
  std::string path;
  while (inode != kStagingRoot) {
    const auto found = nodes_.find(inode);
    if (found == nodes_.end()) return std::nullopt;
    path = join_path(found->second.name, path);
    inode = found->second.parent;
  }
  return path;
}

std::optional<std::string> StagedNodes::find_path(Inode inode) const {
  const std::lock_guard lock(mutex_);
  return trace(inode);
}

std::string StagedNodes::path_of(Inode inode) const {
  if (auto path = find_path(inode)) return std::move(*path);
  fail(ESTALE, "the staged file is gone");  // The kernel looks the name up again.
}

std::shared_ptr<WriteState> StagedNodes::state_of(Inode inode) const {
  const std::lock_guard lock(mutex_);
  const auto found = nodes_.find(inode);
  if (found == nodes_.end()) fail(ESTALE, "the staged file is gone");
  return found->second.state;
}

std::vector<StagedNodes::NamedNode> StagedNodes::in_use() const {
  const std::lock_guard lock(mutex_);
  std::vector<NamedNode> known;
  for (const auto& [inode, node] : nodes_) {
    if (node.state.use_count() == 1 && !node.is_pinned) continue;  // A handle shares the state.
    if (auto path = trace(inode)) known.push_back({inode, std::move(*path), node.state});
  }
  return known;
}

void StagedNodes::remove(Inode parent, const std::string& name) {
  const std::lock_guard lock(mutex_);
  detach(parent, name);
}

void StagedNodes::move(const Namespace::Name& from, const Namespace::Name& to, bool exchange) {
  const std::lock_guard lock(mutex_);
  const Inode moved = detach(from.parent, from.name);
  const Inode replaced = detach(to.parent, to.name);
  attach(moved, to);
  if (exchange) attach(replaced, from);
}

std::vector<Namespace::Name> StagedNodes::remove_missing(const File& root) {
  const std::lock_guard lock(mutex_);
  std::vector<Namespace::Name> missing;
  for (const auto& [inode, node] : nodes_) {
    const auto path = trace(inode);
    Stat status{};
    if (path && !path->empty() &&
        ::fstatat(root.descriptor(), path->c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 &&
        (errno == ENOENT || errno == ENOTDIR)) {
      missing.push_back({node.parent, node.name});
    }
  }
  for (const Namespace::Name& name : missing) detach(name.parent, name.name);
  spellings_.clear();
  return missing;
}

std::unordered_set<std::string> StagedNodes::unfinished_files() const {
  std::unordered_set<std::string> paths;
  for (auto& [inode, path, state] : in_use()) {
    const std::lock_guard lock(state->mutex);
    if (state->writers > 0 || state->has_unmarked_failure()) paths.insert(std::move(path));
  }
  return paths;
}

void StagedNodes::await_last_closes() const {
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::milliseconds(500);
  for (const auto& [inode, path, state] : in_use()) {
    std::unique_lock lock(state->mutex);
    while (state->writers > 0 && std::chrono::steady_clock::now() < give_up) {
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      lock.lock();
    }
  }
}

}  // namespace shardfs
