#include "tree/core/node_table.h"

#include <utility>

#include "base/fail.h"

namespace shardfs {
namespace {

// A step that reshapes the set takes in the edits that are pending, and sees no later ones.
bool is_frozen(const TreeNode& node) {
  if (!node.directory) return false;
  const View& view = node.directory->view();
  return view.step().reshaped && node.directory->scope().snapshot->reached_from->overlay;
}

}  // namespace

NodeTable::NodeTable(TreeNode root) : slots_(kRootInode + 1) {
  slots_[kRootInode] = std::make_unique<NodeRecord>();
  slots_[kRootInode]->node = std::move(root);
}

NodeTable::NodeRecord& NodeTable::entry(Inode inode) {
  const Inode slot = inode & kSlotMask;
  if (slot >= slots_.size() || !slots_[slot]) fail(ESTALE, "inode {} is not in use", inode);
  return *slots_[slot];
}

bool NodeTable::is_current(const Directory& directory) const {
  return &directory.scope().snapshot->root() ==
         slots_[kRootInode]->node.directory->scope().snapshot.get();
}

TreeNode NodeTable::get(Inode inode) {
  const std::lock_guard lock(mutex_);
  NodeRecord& found = entry(inode);
  mark_used(found);
  return found.node;
}

Namespace::Name NodeTable::name_of(Inode inode) {
  const std::lock_guard lock(mutex_);
  const NodeRecord& found = entry(inode);
  return {found.parent->node.inode, found.name};
}

std::optional<TreeNode> NodeTable::look_up(Inode parent, std::string_view name,
                                           uint64_t generation) {
  const std::lock_guard lock(mutex_);
  const auto found = names_.find({parent, name});
  if (found == names_.end()) return std::nullopt;
  NodeRecord& known = *found->second;
  if (!known.node.directory && !known.node.file) return std::nullopt;
  if (known.node.generation != generation && (!known.is_step || is_frozen(known.node)))
    return std::nullopt;
  return count_lookup(known);
}

TreeNode NodeTable::add(const TreeNode& parent, std::string_view name, TreeNode node) {
  const std::lock_guard lock(mutex_);
  auto found = names_.find({parent.inode, name});
  if (NodeRecord* old = found != names_.end() ? found->second : nullptr;
      old != nullptr && old->node.generation != node.generation &&
      (old->node.file || is_frozen(old->node))) {
    if (old->node.file) outdate(*old);
    drop_name(*old);
    found = names_.end();
  }
  NodeRecord& added = found != names_.end() ? *found->second : create(entry(parent.inode), name);
  added.node.generation = node.generation;
  if (!added.node.directory && !added.node.file) {
    added.is_step = node.directory && &node.directory->view() != &parent.directory->view();
    node.inode = added.node.inode;
    added.node = std::move(node);
    // A commit may have come since the parent was asked.
    if (!is_current(*parent.directory)) outdate(added);
  }
  return count_lookup(added);
}

NodeTable::NodeRecord& NodeTable::create(NodeRecord& parent, std::string_view name) {
  if (free_slots_.empty()) {
    if (slots_.size() > kSlotMask) fail(ENFILE, "too many directories are in use");
    free_slots_.push_back(slots_.size());
    slots_.emplace_back();
  }
  const uint32_t slot = free_slots_.back();
  free_slots_.pop_back();
  NodeRecord& created = *(slots_[slot] = std::make_unique<NodeRecord>());
  created.node.inode = (Inode{++serial_} << kSlotBits | slot) & (kStagingBit - 1);
  created.parent = &parent;
  created.name = name;
  created.step_above = parent.is_step ? &parent : parent.step_above;
  created.in_names = names_.try_emplace({parent.node.inode, created.name}, &created).first;
  ++parent.references;
  return created;
}

TreeNode NodeTable::count_lookup(NodeRecord& entry) {
  ++entry.references;
  if (entry.is_step && !entry.in_steps) entry.in_steps = steps_.insert(steps_.end(), &entry);
  mark_used(entry);
  return entry.node;
}

// A step is in use for as long as anything under it is.
void NodeTable::mark_used(NodeRecord& entry) {
  for (NodeRecord* step = &entry; step != nullptr; step = step->step_above) {
    if (step->in_steps) steps_.splice(steps_.end(), steps_, *step->in_steps);
  }
}

void NodeTable::drop_name(NodeRecord& entry) {
  if (entry.in_names) names_.erase(*entry.in_names);
  entry.in_names.reset();
}

// A file keeps its contents and gives up its name; a directory does the opposite.
void NodeTable::outdate(NodeRecord& entry) {
  entry.node.directory.reset();
  if (!entry.node.file || !entry.in_names) return;
  drop_name(entry);
  // The file holds its whole snapshot open until the kernel forgets it.
  outdated_files_.push_back({entry.parent->node.inode, entry.name});
}

void NodeTable::renew(Inode inode, const DirectoryPtr& directory) {
  const std::lock_guard lock(mutex_);
  if (is_current(*directory)) entry(inode).node.directory = directory;
}

void NodeTable::forget(Inode inode, uint64_t lookups) {
  std::vector<std::unique_ptr<NodeRecord>> removed;  // Destroyed after the lock is released.
  const std::lock_guard lock(mutex_);
  const Inode slot = inode & kSlotMask;
  if (slot >= slots_.size() || !slots_[slot] || slots_[slot]->node.inode != inode) return;
  for (NodeRecord* at = slots_[slot].get(); at->parent != nullptr; at = at->parent, lookups = 1) {
    at->references -= std::min(lookups, at->references);
    if (at->references > 0) return;
    drop_name(*at);
    if (at->in_steps) steps_.erase(*at->in_steps);
    free_slots_.push_back(at->node.inode & kSlotMask);
    removed.push_back(std::move(slots_[free_slots_.back()]));
  }
}

void NodeTable::remove(Inode parent, std::string_view name) {
  const std::lock_guard lock(mutex_);
  if (const auto found = names_.find({parent, name}); found != names_.end())
    drop_name(*found->second);
}

void NodeTable::replace_root(DirectoryPtr root) {
  const std::lock_guard lock(mutex_);
  for (const auto& each : slots_) {
    if (each) outdate(*each);
  }
  slots_[kRootInode]->node.directory = std::move(root);
}

std::vector<Namespace::Name> NodeTable::take_surplus_steps() {
  const std::lock_guard lock(mutex_);
  std::vector<Namespace::Name> surplus = std::exchange(outdated_files_, {});
  for (; steps_.size() > kMostSteps; steps_.pop_front()) {
    NodeRecord& step = *steps_.front();
    step.in_steps.reset();
    surplus.push_back({step.parent->node.inode, step.name});
  }
  return surplus;
}

}  // namespace shardfs
