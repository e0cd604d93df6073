#include "tree/core/namespace.h"

#include <utility>

#include "base/fail.h"
#include "tree/core/cell_contents.h"
#include "tree/core/column_numbers.h"
#include "tree/core/node_table.h"
#include "tree/core/work_ahead.h"
#include "tree/directories/directories.h"
#include "tree/edits/edited_tree.h"

namespace shardfs {
namespace {

// Stands in a listing for a node that has no inode until it is looked up.
constexpr Inode kPlaceholder = NodeTable::kSlotMask + 1;

// A sample's directory takes its view from the listing that it is in. That one's slot lies above
// the sample and, once there are more than these bits count, goes on above kCellBit.
constexpr int kLowSlotBits = 18;
constexpr Inode kLowSlotMask = (Inode{1} << kLowSlotBits) - 1;

Inode sample_inode(Inode listing, uint32_t sample) {
  const Inode slot = listing & NodeTable::kSlotMask;
  return (slot >> kLowSlotBits) << 53 | kSampleBit | (slot & kLowSlotMask) << 32 | sample;
}

Inode listing_of(Inode sample) {
  return (sample >> 53) << kLowSlotBits | (sample >> 32 & kLowSlotMask);
}

uint32_t position_of(const Dataset& set, uint32_t name) {
  if (const auto sample = set.find(name)) return *sample;
  fail(ESTALE, "{}: sample {} is gone", set.path(), name);
}

bool is_sample(Inode inode) { return (inode & (kCellBit | kSampleBit)) == kSampleBit; }

// NOLINTNEXTLINE(performance-unnecessary-value-param): no caller is to keep an old snapshot open.
DirectoryPtr root_directory(DatasetPtr set, const TreeOptions& options,
                            std::shared_ptr<const EditedTree> overlay = nullptr) {
  auto snapshot = std::make_shared<Snapshot>(*set, options, std::move(overlay));
  auto catalog = std::make_shared<Catalog>(set, options.cache_size);
  return view_directory({std::move(snapshot), View::of_all(std::move(catalog))});
}

// The directory that a child is, if it is one.
DirectoryPtr as_directory(const Directory& parent, const Child& child) {
  if (const auto* member = std::get_if<Member>(&child)) {
    return sample_directory(parent.scope(), member->sample);
  }
  const auto* directory = std::get_if<DirectoryPtr>(&child);
  return directory != nullptr ? *directory : nullptr;
}

Attributes attributes_of(const TreeNode& node) {
  return {node.inode, !node.file, node.file ? node.file->size() : 0, node.modified,
          node.is_lasting};
}

}  // namespace

struct Namespace::State {
  explicit State(const DirectoryPtr& top)
      : options(top->scope().snapshot->options),
        modified(top->scope().snapshot->modified),
        nodes({kRootInode, top, nullptr, modified}) {}

  // A node with its directory, in the current snapshot.
  TreeNode resolve(Inode inode) {
    if (CellName::from_inode(inode)) fail(ENOTDIR, "a column file is not a directory");
    if (is_sample(inode)) {
      TreeNode node = resolve(listing_of(inode));
      node.inode = inode;
      const Scope scope = node.directory->scope();
      node.directory =
          sample_directory(scope, position_of(scope.set(), static_cast<uint32_t>(inode)));
      return node;
    }
    TreeNode node = nodes.get(inode);
    if (node.file) fail(ENOTDIR, "a generated file is not a directory");
    if (node.directory) return node;
    const Name name = nodes.name_of(inode);
    const DirectoryPtr parent = resolve(name.parent).directory;
    const auto cursor = parent->scope().cursor();
    node.directory = as_directory(*parent, parent->find_again(*cursor, name.name));
    if (!node.directory) fail(ENOENT, "{}: gone since the last commit", name.name);
    nodes.renew(inode, node.directory);
    return node;
  }

  bool are_entries_lasting(bool is_lasting, const Directory& directory) const {
    if (options.may_be_edited && directory.place().kind != Place::kFixed) return false;
    return !options.is_writable || (is_lasting && !directory.may_rename_entries());
  }

  Scope root() { return nodes.get(kRootInode).directory->scope(); }

  uint64_t generation() {
    const EditedTree* overlay = options.may_be_edited ? root().overlay() : nullptr;
    return overlay != nullptr ? overlay->generation() : 0;
  }

  static Attributes cell_attributes(Cursor& cursor, Cell cell, uint32_t number, bool is_lasting) {
    const Inode inode = CellName{cursor.set().name_of(cell.sample), number}.inode();
    return {inode, false, cell_size(cursor, cell), cursor.set().modified(cell.sample), is_lasting};
  }

  Attributes sample_attributes(Inode listing, const Dataset& set, uint32_t sample,
                               bool is_lasting) const {
    return {sample_inode(listing, set.name_of(sample)), true, 0, modified, is_lasting};
  }

  Attributes store(const TreeNode& parent, std::string_view name, const Child& child,
                   bool is_lasting) {
    TreeNode node{
        0, as_directory(*parent.directory, child), nullptr, modified, is_lasting, generation()};
    if (!node.directory) {
      node.file = std::get<FilePtr>(child);
      node.modified = parent.directory->scope().snapshot->modified;
    }
    if (options.is_writable && (node.file || !node.directory->view().is_root())) {
      node.is_lasting = false;
    }
    return attributes_of(nodes.add(parent, name, std::move(node)));
  }

  // Fills in what can be known without a lookup.
  void describe(ListedEntry& entry, Inode parent, Cursor& cursor, const Catalog& catalog,
                const Listed& what) {
    const bool is_lasting = entry.attributes.is_lasting;
    if (const auto* member = std::get_if<Member>(&what)) {
      entry.attributes.is_directory = true;
      entry.is_complete = member->copy == 0;
      if (entry.is_complete)
        entry.attributes = sample_attributes(parent, cursor.set(), member->sample, is_lasting);
    } else if (const auto* cell = std::get_if<Cell>(&what)) {
      if (catalog.is_costly(cell->column)) return;
      try {
        const uint32_t number = column_numbers.number_of(catalog, cell->column);
        entry.attributes = cell_attributes(cursor, *cell, number, is_lasting);
        entry.is_complete = true;
      } catch (const DataError&) {
        entry.is_complete = false;  // Its lookup reports the damage.
      }
    } else {
      entry.attributes.is_directory = std::get<NodeKind>(what) == NodeKind::kDirectory;
    }
  }

  const TreeOptions options;
  const timespec modified;  // Of directories, which commits must not seem to change.
  NodeTable nodes;
  ColumnNumbers column_numbers{options.may_be_edited};
};

Namespace::Namespace(DatasetPtr set, TreeOptions options) {
  if (options.mount_point.ends_with('/')) options.mount_point.pop_back();
  state_ = std::make_unique<State>(root_directory(std::move(set), options));
}

Namespace::~Namespace() = default;

std::optional<Attributes> Namespace::lookup(Inode parent, std::string_view name) {
  if (!is_sample(parent)) {
    if (const auto known = state_->nodes.look_up(parent, name, state_->generation()))
      return attributes_of(*known);
  }
  const TreeNode node = state_->resolve(parent);
  const bool is_lasting = state_->are_entries_lasting(node.is_lasting, *node.directory);
  const auto cursor = node.directory->scope().cursor();
  const Child child = node.directory->find(*cursor, name);
  if (std::holds_alternative<std::monostate>(child)) return std::nullopt;
  if (const auto* cell = std::get_if<Cell>(&child)) {
    const Scope& scope = node.directory->scope();
    if (scope.catalog().is_costly(cell->column)) work_ahead_of_lookup(scope.view, cell->column);
    const uint32_t number = state_->column_numbers.number_of(scope.catalog(), cell->column);
    return State::cell_attributes(*cursor, *cell, number, is_lasting);
  }
  if (const auto* member = std::get_if<Member>(&child); member != nullptr && member->copy == 0) {
    return state_->sample_attributes(parent, cursor->set(), member->sample, is_lasting);
  }
  return state_->store(node, name, child, is_lasting);
}

void Namespace::forget(Inode inode, uint64_t lookups) {
  if ((inode & (kCellBit | kSampleBit)) == 0) state_->nodes.forget(inode, lookups);
}

Attributes Namespace::stat(Inode inode) {
  if (is_sample(inode)) return {inode, true, 0, state_->modified};
  const auto cell = CellName::from_inode(inode);
  if (!cell) return attributes_of(state_->nodes.get(inode));
  const auto [source, located] = locate(*cell);
  return State::cell_attributes(*source->cursor(), located, cell->column, true);
}

std::shared_ptr<const Directory> Namespace::open_directory(Inode inode) {
  return state_->resolve(inode).directory;
}

void Namespace::list(Inode inode, const Directory& directory, uint64_t from, const Lister& lister) {
  const Inode stored = is_sample(inode) ? listing_of(inode) : inode;
  const bool is_lasting =
      !state_->options.is_writable ||
      state_->are_entries_lasting(state_->nodes.get(stored).is_lasting, directory);
  const auto cursor = directory.scope().cursor();
  directory.list(*cursor, from, [&](std::string_view name, const Listed& what, uint64_t next) {
    ListedEntry entry{name, {.inode = kPlaceholder, .is_lasting = is_lasting}, false, next};
    state_->describe(entry, inode, *cursor, directory.scope().catalog(), what);
    return lister(entry);
  });
}

std::string Namespace::read(Inode inode, uint64_t offset, uint64_t size) {
  if (const auto cell = CellName::from_inode(inode)) {
    const auto [source, located] = locate(*cell);
    std::string scratch;
    return std::string(cell_contents(*source->cursor(), located, offset, size, scratch));
  }
  const FilePtr file = is_sample(inode) ? nullptr : state_->nodes.get(inode).file;
  if (!file) fail(EISDIR, "a directory cannot be read");
  return file->read(offset, size);
}

std::pair<DatasetPtr, Cell> Namespace::locate(CellName name) {
  const auto [source, column] =
      name.is_current() ? std::pair(set(), name.column)
                        : state_->column_numbers.column_of(name.column, *state_->root().view);
  return {source, {position_of(*source, name.sample), column}};
}

std::vector<CellName> Namespace::named_by(Inode inode, uint64_t most) {
  if ((inode & (kCellBit | kSampleBit)) != 0) return {};
  const FilePtr file = state_->nodes.get(inode).file;
  return file ? file->named_files(most) : std::vector<CellName>();
}

void Namespace::list_named(Inode inode, std::span<const CellName> cells, const Lister& lister) {
  const Scope scope = state_->root();
  auto members = std::make_shared<Selection>();
  for (const CellName cell : cells) {
    if (const auto sample = scope.set().find(cell.sample)) members->add({*sample});
  }
  const Subset named{[&](const View&) { return members; }, {}};
  list(inode, *member_listing(scope, named, cells.front().column), 0, lister);
}

DatasetPtr Namespace::set() const { return state_->root().catalog().shared_set(); }

const TreeOptions& Namespace::options() const { return state_->options; }

void Namespace::drop_caches() { state_->root().catalog().clear(); }

void Namespace::switch_to(DatasetPtr set, std::shared_ptr<const EditedTree> overlay) {
  const Scope old_root = state_->root();
  state_->nodes.replace_root(root_directory(std::move(set), state_->options, std::move(overlay)));
  state_->column_numbers.release_sets();
  // Files of the old snapshot can outlive it by far, and rebuild the little that they need.
  old_root.catalog().clear();
}

Inode Namespace::parent_of(Inode directory) {
  return is_sample(directory) ? state_->nodes.get(listing_of(directory)).inode
                              : state_->nodes.name_of(directory).parent;
}

void Namespace::remove_name(Inode parent, std::string_view name) {
  state_->nodes.remove(parent, name);
}

std::vector<Namespace::Name> Namespace::take_surplus_steps() {
  return state_->nodes.take_surplus_steps();
}

}  // namespace shardfs
