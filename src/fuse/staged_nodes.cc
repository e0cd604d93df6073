#include "fuse/staged_nodes.h"

#include "base/bytes.h"
#include "base/path.h"

namespace shardfs {

StagedNodes::StagedNodes() { nodes_[kStagingRoot] = {}; }

std::string StagedNodes::key(Inode parent, const std::string& name) {
  std::string bytes;
  append_little(bytes, parent);
  return bytes += name;
}

Inode StagedNodes::detach(Inode parent, const std::string& name) {
  const auto found = by_name_.extract(key(parent, name));
  if (!found) return 0;
  nodes_.at(found.mapped()).parent = 0;
  return found.mapped();
}

void StagedNodes::attach(Inode inode, const Namespace::Name& name) {
  if (inode == 0) return;
  Node& node = nodes_[inode];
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
    inode = next_++;
    attach(inode, {parent, name});
  }
  Node& node = nodes_.at(inode);
  node.disk_inode = status.st_ino;
  ++node.lookups;
  return inode;
}

void StagedNodes::forget(Inode inode, uint64_t lookups) {
  const std::lock_guard lock(mutex_);
  const auto found = nodes_.find(inode);
  if (inode == kStagingRoot || found == nodes_.end()) return;
  Node& node = found->second;
  node.lookups -= std::min(lookups, node.lookups);
  if (node.lookups > 0) return;
  if (node.parent != 0) detach(node.parent, node.name);
  nodes_.erase(found);
}

std::optional<std::string> StagedNodes::find_path(Inode inode) const {
  std::string path;
  while (inode != kStagingRoot) {
    const auto found = nodes_.find(inode);
    if (found == nodes_.end()) return std::nullopt;
    path = join_path(found->second.name, path);
    inode = found->second.parent;
  }
  return path;
}

std::string StagedNodes::path_of(Inode inode) const {
  const std::lock_guard lock(mutex_);
  if (auto path = find_path(inode)) return std::move(*path);
  fail(ESTALE, "the staged file is gone");  // The kernel looks the name up again.
}

std::shared_ptr<WriteState> StagedNodes::state_of(Inode inode) const {
  const std::lock_guard lock(mutex_);
  const auto found = nodes_.find(inode);
  if (found == nodes_.end()) fail(ESTALE, "the staged file is gone");
  return found->second.state;
}

std::vector<StagedNodes::Known> StagedNodes::all_named() const {
  const std::lock_guard lock(mutex_);
  std::vector<Known> known;
  for (const auto& [inode, node] : nodes_) {
    if (auto path = find_path(inode)) known.push_back({std::move(*path), node.state});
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
    const auto path = find_path(inode);
    Stat status{};
    if (path && !path->empty() &&
        ::fstatat(root.descriptor(), path->c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
      missing.push_back({node.parent, node.name});
    }
  }
  for (const Namespace::Name& name : missing) detach(name.parent, name.name);
  return missing;
}

}  // namespace shardfs
