#include <algorithm>
#include <array>
#include <cstdio>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/scope_exit.h"
#include "fuse/editing/editor.h"
#include "tree/directories/directories.h"
#include "tree/directories/file_tree.h"
#include "tree/directories/side_directory.h"

namespace shardfs {
namespace {

bool holds_files(const Place& place) {
  return place.kind == Place::kSample || place.kind == Place::kColumn ||
         place.kind == Place::kClass || place.kind == Place::kFiles;
}

bool is_value(const Place& place) {
  return place.kind == Place::kValue || place.kind == Place::kClass;
}

bool are_siblings(const Place& a, const Place& b) {
  return is_value(a) && a.kind == b.kind && a.field == b.field;
}

// What editors call a file while they write its successor.
bool is_backup_name(const std::string& name, const std::string& original) {
  return name.ends_with('~') || (name.starts_with('.') && !original.starts_with('.')) ||
         std::ranges::any_of(std::array{".bak", ".old", ".orig", ".tmp"},
                             [&](const char* suffix) { return name == original + suffix; });
}

Cell name_cell_of(const Directory& directory, Cell content) {
  const auto& columns = directory.scope().snapshot->file_columns;
  return {content.sample,
          static_cast<uint32_t>(
              std::ranges::find(columns, content.column, &FileColumns::content)->name)};
}

std::vector<std::pair<std::string, Listed>> entries_of(const Directory& directory) {
  std::vector<std::pair<std::string, Listed>> entries;
  directory.list(*directory.scope().cursor(), 0,
                 [&](std::string_view name, const Listed& what, uint64_t) {
                   entries.emplace_back(name, what);
                   return true;
                 });
  return entries;
}

// Not EXDEV, on which `mv` would copy and then remove, and so drop the sample.
[[noreturn]] void refuse_move(const std::string& from, const std::string& to) {
  fail(EPERM,
       "{} to {}: a sample moves between the values of one field under its own name, or within "
       "files/",
       from, to);
}

// Moving a sample there would give it that value.
void require_settable(const Scope& scope, const Place& to) {
  if (!scope.catalog().is_computed(to.field)) return;
  fail(EPERM, "{}: {} follows from the files, and cannot be set", to.path,
       scope.column(to.field).name);
}

}  // namespace

std::string Editor::TreeEntry::path() const { return join_path(place.path, name.name); }

Editor::TreeEntry Editor::find_entry(const Name& name) {
  TreeEntry entry{name, tree_.open_directory(name.parent), {}, {}, {}};
  if (entry.directory->scope().overlay() == nullptr)
    fail(EROFS, "an earlier commit cannot be edited");
  entry.place = entry.directory->place();
  entry.loose = loose_file(entry.place, name.name);
  if (!entry.loose) entry.child = entry.directory->find(*overlay_->set().cursor(), name.name);
  if (entry.loose || entry.child.index() != 0) return entry;
  if (const auto left = left_side_file(entry.place, name.name)) {
    entry.child = locate(*left);
    entry.is_left_behind = true;
  }
  return entry;
}

// The directory that a program is working in stays, even if this edit empties it.
void Editor::keep_around(const TreeEntry& entry) {
  const Place around = entry.place.kind == Place::kSample
                           ? tree_.open_directory(tree_.parent_of(entry.name.parent))->place()
                           : entry.place;
  if (is_value(around) || around.kind == Place::kFiles) overlay_->keep(around.path);
}

// A program that replaces a file may remove it first, so its name still counts.
std::optional<Cell> Editor::cell_at(const TreeEntry& entry) const {
  if (const auto* cell = std::get_if<Cell>(&entry.child)) return *cell;
  return entry.loose ? std::nullopt
                     : entry.directory->find_removed(*overlay_->set().cursor(), entry.name.name);
}

ValueSetter::Steps Editor::steps_to_restore(Cell cell) const {
  if (!overlay_->is_removed(cell)) return {};
  return {{StepKind::kKeep}, {StepKind::kRestoreFile, cell.column}};
}

// A sample goes with its last file, so then its absent values count as removed too.
ValueSetter::Steps Editor::steps_to_remove(Cell cell) const {
  const auto cursor = overlay_->set().cursor();
  ValueSetter::Steps steps = {{StepKind::kRemoveFile, cell.column}};
  for (uint32_t column = 0; column < cursor->set().schema().columns.size(); ++column) {
    if (column == cell.column || overlay_->is_removed({cell.sample, column})) continue;
    if (cursor->has(cell.sample, column)) return {steps[0]};
    steps.emplace_back(steps[0]).column = column;
  }
  return steps;
}

void Editor::name_loose(const TreeEntry& entry, Inode inode) {
  const auto file = require_file(inode);
  loose_[entry.place.path][entry.name.name] = inode;
  overlay_->keep(entry.place.path);
  keep_around(entry);
  const std::lock_guard lock(files_mutex_);
  file->loose_path = entry.path();
}

Inode Editor::add_loose(const TreeEntry& entry, std::optional<Cell> copied) {
  if (!holds_files(entry.place)) fail(EROFS, "{}: no file can be made here", entry.name.name);
  auto file = std::make_shared<OpenFile>(staging_.directory());
  if (copied) file->bytes.start_as(pinned(copied->sample), *copied);
  staging_.mark_in_use();
  file->bytes.start_draft(entry.path(), UINT64_MAX);
  ::clock_gettime(CLOCK_REALTIME, &file->modified);
  if (entry.loose) remove_loose(entry);
  const Inode inode = CellName{++last_loose_, CellName::kLooseColumn}.inode();
  {
    const std::lock_guard lock(files_mutex_);
    files_.emplace(inode, std::move(file));
  }
  name_loose(entry, inode);
  return inode;
}

void Editor::unname_loose(const TreeEntry& entry) {
  auto& folder = loose_.at(entry.place.path);
  folder.erase(entry.name.name);
  if (!folder.empty()) return;
  loose_.erase(entry.place.path);
  if (entry.place.kind == Place::kSample) overlay_->keep(entry.place.path, false);
}

// With `heir`, those who still have it open go on to write that cell.
void Editor::remove_loose(const TreeEntry& entry, std::optional<CellName> heir) {
  const Inode inode = entry.loose.value_or(0);
  const auto file = hold(inode);
  const ScopeExit closing([&] { let_go(inode, false); });
  file->bytes.end_draft(file->opens > 1 ? file->bytes.read(0, UINT64_MAX) : "");
  file->cell = heir;
  unname_loose(entry);
  const std::lock_guard lock(files_mutex_);
  file->loose_path.clear();
}

Editor::Entry Editor::create(const Name& name, mode_t /*mode*/, Handle& handle,
                             const Caller& caller) {
  const Changing changing(*this);
  const TreeEntry entry = find_entry(name);
  if (entry.loose || entry.child.index() != 0) fail(EEXIST, "{}: already exists", entry.path());
  const auto cell = cell_at(entry);
  const Inode inode = cell ? private_inode({overlay_->set().name_of(cell->sample), cell->column})
                           : add_loose(entry, std::nullopt);
  try {
    open_to_write(inode, O_TRUNC, caller.process);
    if (cell) add(cell->sample, steps_to_restore(*cell));
  } catch (const std::exception&) {
    if (const auto file = known_file(inode); file && file->writers > 0) let_go(inode, true);
    forget(inode, 1);
    throw;
  }
  handle.fh = 1;
  return file_entry(inode);
}

Editor::Entry Editor::make_directory(const Name& name, mode_t /*mode*/, const Caller& /*caller*/) {
  const Changing changing(*this);
  const TreeEntry entry = find_entry(name);
  if (entry.loose || entry.child.index() != 0) fail(EEXIST, "{}: already exists", entry.path());
  const DirectoryPtr made = entry.directory->make_directory(*overlay_, name.name);
  if (!made) fail(EROFS, "{}: no directory can be made here", name.name);
  overlay_->keep(made->place().path);
  if (const auto found = TreeArea::lookup(name)) return *found;
  refuse("{}: no directory can have this name", name.name);
}

// Whether it is one of a pair whose other file is still in files/.
bool Editor::has_other_files(const TreeEntry& entry, Cell cell) const {
  const auto cursor = overlay_->set().cursor();
  return std::ranges::any_of(
      entry.directory->scope().snapshot->file_columns, [&](FileColumns other) {
        return other.content != cell.column && entry.directory->view().has_column(other.content) &&
               !overlay_->is_removed({cell.sample, static_cast<uint32_t>(other.content)}) &&
               packed_path(*cursor, cell.sample, other);
      });
}

void Editor::remove(const Name& name, bool is_directory) {
  const Changing changing(*this);
  is_directory ? remove_directory(find_entry(name)) : remove_file(find_entry(name));
}

void Editor::remove_file(const TreeEntry& entry) {
  if (entry.loose) return remove_loose(entry);
  const auto* cell = std::get_if<Cell>(&entry.child);
  if (cell == nullptr || entry.place.kind == Place::kFixed)
    fail(holds_files(entry.place) ? ENOENT : EROFS, "{}: cannot be removed", entry.name.name);
  if (entry.is_left_behind) return void(left_behind_.erase(entry.path()));
  if (is_side_file(*entry.directory, *cell))
    return add(cell->sample, {{StepKind::kRemoveFile, cell->column}});
  leave_side_files(entry);
  const bool drops = entry.place.kind == Place::kClass ||
                     (entry.place.kind == Place::kFiles && !has_other_files(entry, *cell));
  keep_around(entry);
  add(cell->sample, drops ? ValueSetter::Steps{{StepKind::kDrop}} : steps_to_remove(*cell));
}

bool Editor::is_empty(const Directory& directory) const {
  bool has_entry = loose_.contains(directory.place().path);
  directory.list(*directory.scope().cursor(), 0, [&](std::string_view, const Listed&, uint64_t) {
    has_entry = true;
    return false;
  });
  return !has_entry;
}

// One that is always there, such as samples/, comes back: `rm -r` of it has still done its job.
void Editor::remove_directory(const TreeEntry& entry) {
  const Name& name = entry.name;
  const auto* member = std::get_if<Member>(&entry.child);
  const auto* found = std::get_if<DirectoryPtr>(&entry.child);
  if (member == nullptr && found == nullptr)
    fail(entry.place.kind == Place::kFixed ? EROFS : ENOENT, "{}: cannot be removed", name.name);
  const DirectoryPtr removed =
      member != nullptr ? sample_directory(entry.directory->scope(), member->sample) : *found;
  if (!is_empty(*removed)) fail(ENOTEMPTY, "{}: not empty", name.name);
  keep_around(entry);
  if (member != nullptr) add(member->sample, {{StepKind::kDrop}});
  overlay_->keep(removed->place().path, false);
  tree_.remove_name(name.parent, name.name);
}

void Editor::rename(const Name& from, const Name& to, unsigned flags) {
  if (!takes_edits_) refuse_change();
  // On EXDEV `mv` copies and then removes, which is right in this direction only.
  if (is_staged(from.parent)) fail(EXDEV, "{}: a staged file is copied into the tree", from.name);
  if (is_staged(to.parent)) fail(EPERM, "{}: cannot move into staging/; copy it", from.name);
  // The kernel has seen to RENAME_NOREPLACE.
  if ((flags & ~RENAME_NOREPLACE) != 0) refuse("{}: files cannot be exchanged", from.name);
  const Changing changing(*this);
  const TreeEntry source = find_entry(from);
  const TreeEntry target = find_entry(to);
  if (source.place.kind == Place::kFixed || target.place.kind == Place::kFixed)
    fail(EROFS, "{}: cannot be moved", from.name);
  if (!source.loose && source.child.index() == 0) fail(ENOENT, "{}: is gone", source.path());
  // Two views of one directory can give the same file under two inodes.
  if (source.loose && source.loose == target.loose) return;
  keep_around(source);
  if (source.loose) return rename_loose(source, target);
  if (std::holds_alternative<Cell>(source.child)) return rename_cell(source, target);
  if (const auto* member = std::get_if<Member>(&source.child)) {
    if (!are_siblings(source.place, target.place) || from.name != to.name)
      refuse_move(source.path(), target.path());
    require_settable(target.directory->scope(), target.place);
    add(member->sample,
        setter_->move_to({member->sample, static_cast<uint32_t>(target.place.field)},
                         target.place.value));
  } else {
    rename_directory(source, target);
  }
  tree_.remove_name(from.parent, from.name);
}

void Editor::rename_loose(const TreeEntry& from, const TreeEntry& to) {
  const Inode inode = from.loose.value_or(0);
  const auto file = require_file(inode);
  if (const auto cell = cell_at(to)) {
    if (file->is_cut_off) fail(EIO, "{}: its writing failed", from.path());
    ValueSetter::Steps steps = steps_to_restore(*cell);
    std::ranges::move(setter_->write(*cell, file->bytes.read(0, UINT64_MAX)),
                      std::back_inserter(steps));
    add(cell->sample, std::move(steps));
    if (file->wants_sync) overlay_->edits().log().sync();
    remove_loose(from, CellName{overlay_->set().name_of(cell->sample), cell->column});
    refusals_.erase(shown_path(*file));
    return;
  }
  if (!holds_files(to.place)) fail(EROFS, "{}: no file can be made here", to.name.name);
  file->bytes.rename_draft(to.path());
  if (to.loose) remove_loose(to);
  unname_loose(from);
  name_loose(to, inode);
}

void Editor::rename_cell(const TreeEntry& from, const TreeEntry& to) {
  const Cell cell = std::get<Cell>(from.child);
  const auto* replaced = std::get_if<Cell>(&to.child);
  if (from.is_left_behind || is_side_file(*from.directory, cell)) return rename_side_file(from, to);
  if (replaced != nullptr && *replaced == cell) return;
  if (replaced != nullptr && is_side_file(*to.directory, *replaced))
    refuse_move(from.path(), to.path());
  leave_side_files(from);
  const bool is_in_files = from.place.kind == Place::kFiles && to.place.kind == Place::kFiles;
  if (from.place.path == to.place.path && replaced == nullptr &&
      (!is_in_files || is_backup_name(to.name.name, from.name.name))) {
    TreeEntry backup = to;
    backup.loose = add_loose(to, cell);
    try {
      return add(cell.sample, {{StepKind::kRemoveFile, cell.column}});
    } catch (const std::exception&) {
      remove_loose(backup);
      throw;
    }
  }
  if (is_in_files) {
    if (replaced != nullptr && has_other_files(to, *replaced))
      fail(EEXIST, "{}: is one of a pair; remove both files first", to.path());
    std::vector<SampleSteps> edits = {
        {cell.sample, setter_->rename(name_cell_of(*from.directory, cell),
                                      join_path(to.place.packed, to.name.name))}};
    if (replaced != nullptr) edits.push_back({replaced->sample, {{StepKind::kDrop}}});
    add(std::move(edits));
  } else {
    if (!are_siblings(from.place, to.place) || from.name.name != to.name.name)
      refuse_move(from.path(), to.path());
    require_settable(to.directory->scope(), to.place);
    add(cell.sample,
        setter_->move_to({cell.sample, static_cast<uint32_t>(to.place.field)}, to.place.value));
  }
  if (to.loose) remove_loose(to);
}

void Editor::rename_directory(const TreeEntry& from, const TreeEntry& to) {
  const auto* source = std::get_if<DirectoryPtr>(&from.child);
  if (source == nullptr || from.place.kind != to.place.kind) refuse_move(from.path(), to.path());
  const auto* existing = std::get_if<DirectoryPtr>(&to.child);
  if (existing != nullptr && !is_empty(**existing)) fail(ENOTEMPTY, "{}: not empty", to.name.name);
  const DirectoryPtr target =
      existing != nullptr ? *existing : to.directory->make_directory(*overlay_, to.name.name);
  const Place place = (*source)->place();
  if (!target || (place.kind != Place::kFiles && !are_siblings(place, target->place())))
    refuse_move(from.path(), to.path());
  if (std::ranges::any_of(loose_,
                          [&](const auto& folder) { return is_within(folder.first, place.path); }))
    fail(EBUSY, "{}: it holds a file that belongs to no sample", place.path);
  Moves moves;
  if (place.kind == Place::kFiles) {
    plan_file_moves(**source, *target, moves);
  } else {
    plan_member_moves(**source, target->place(), moves);
  }
  add(std::move(moves.edits));
  for (const auto& [old_path, new_path] : moves.directories) {
    overlay_->keep(old_path, false);
    overlay_->keep(new_path);
  }
  tree_.remove_name(to.name.parent, to.name.name);
}

void Editor::plan_member_moves(const Directory& from, const Place& to, Moves& moves) {
  require_settable(from.scope(), to);
  for (const auto& [name, what] : entries_of(from)) {
    const auto* cell = std::get_if<Cell>(&what);
    if (cell != nullptr ? is_side_file(from, *cell) : !std::holds_alternative<Member>(what))
      continue;
    const uint32_t sample = cell != nullptr ? cell->sample : std::get<Member>(what).sample;
    moves.edits.push_back(
        {sample, setter_->move_to({sample, static_cast<uint32_t>(to.field)}, to.value)});
  }
  moves.directories.emplace_back(from.place().path, to.path);
}

void Editor::plan_file_moves(const Directory& from, const Directory& to, Moves& moves) {
  const auto cursor = overlay_->set().cursor();
  for (const auto& [name, what] : entries_of(from)) {
    if (const auto* cell = std::get_if<Cell>(&what)) {
      if (is_side_file(from, *cell)) continue;
      // Its own name, without the mark that a clash gave it here.
      const Cell stored = name_cell_of(from, *cell);
      const auto parts =
          packed_parts(cursor->has(stored.sample, stored.column)
                           ? std::get<std::string_view>(cursor->value(stored.sample, stored.column))
                           : "");
      const std::string path = join_path(to.place().packed, parts.empty() ? name : parts.back());
      moves.edits.push_back({stored.sample, setter_->rename(stored, path)});
    } else if (std::get<NodeKind>(what) == NodeKind::kDirectory) {
      plan_file_moves(*std::get<DirectoryPtr>(from.find(*cursor, name)),
                      *to.make_directory(*overlay_, name), moves);
    }
  }
  moves.directories.emplace_back(from.place().path, to.place().path);
}

}  // namespace shardfs
