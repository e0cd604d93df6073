#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "fuse/editing/editor.h"

namespace shardfs {
namespace {

constexpr size_t kRefusalsKept = 20;

}  // namespace

void Editor::add(uint32_t sample, const ValueSetter::Steps& steps) {
  if (steps.empty()) return;
  staging_.mark_in_use();
  overlay_->edits().add(sample, steps);
}

// A set in which the sample stays as it is now.
DatasetPtr Editor::pinned(uint32_t sample) const {
  const PendingEdits& edits = overlay_->edits();
  const SampleEdit* edit = edits.find(sample);
  if (edit == nullptr) return edits.set();
  return edited_set(edits.set(), std::make_shared<EditsBySample>(EditsBySample{{sample, *edit}}));
}

std::shared_ptr<Editor::OpenFile> Editor::hold(Inode inode) {
  auto file = known_file(inode);
  if (!file) {
    const CellName name = CellName::from_inode(inode).value_or(CellName{});
    const Cell cell = locate(name);
    DatasetPtr source = pinned(cell.sample);
    file = std::make_shared<OpenFile>(staging_.directory());
    file->cell = name;
    file->stamp = stamp_of(cell);
    file->modified = source->modified(cell.sample);
    file->bytes.start_as(std::move(source), cell);
  }
  const std::lock_guard lock(files_mutex_);
  file = files_.try_emplace(inode, file).first->second;
  ++file->opens;
  return file;
}

// A draft that is left stays on disk, for the commit to name.
void Editor::let_go(Inode inode, bool was_writing) {
  const std::lock_guard lock(files_mutex_);
  const auto found = files_.find(inode);
  if (found == files_.end()) return;
  OpenFile& file = *found->second;
  if (was_writing) --writers_;
  if (--file.opens == 0 && file.loose_path.empty()) files_.erase(found);
}

bool Editor::open(Inode inode, int flags, pid_t process) {
  if ((flags & (O_ACCMODE | O_TRUNC)) == O_RDONLY) {
    const std::shared_lock state(state_);
    hold(inode);
    return false;
  }
  const Changing changing(*this);
  open_to_write(inode, (flags & O_TRUNC) != 0, process);
  return true;
}

void Editor::open_to_write(Inode inode, bool truncates, pid_t process) {
  const auto file = hold(inode);
  try {
    if (truncates) cut(*file, 0, process);
  } catch (const std::exception&) {
    let_go(inode, false);
    throw;
  }
  ++file->writers;
  ++writers_;
}

std::string Editor::read(Inode inode, uint64_t offset, uint64_t size) {
  const std::shared_lock state(state_);
  return require_file(inode)->bytes.read(offset, size);
}

std::string Editor::shown_path(const OpenFile& file) const {
  if (!file.cell) return file.loose_path;
  return fmt::format("samples/{:08}/{}", file.cell->sample,
                     overlay_->set().schema().columns[file.cell->column].name);
}

// Several processes can write to one open file in turn, and each closes it. An edit that the first
// made was then only a part.
void Editor::take_back(OpenFile& file) {
  const auto replaced = std::exchange(file.replaced, {});
  if (replaced.empty() || !file.cell || file.made.first != loads_) return;
  const Cell cell = locate(*file.cell);
  if (file.made != stamp_of(cell)) return;
  ValueSetter::Steps steps;
  for (const auto& [column, old] : replaced) {
    steps.push_back(
        old ? EditStep{EditStep::Kind::kSet, column, old->get(), old->set_by, old->is_change}
            : EditStep{EditStep::Kind::kUnset, column});
  }
  add(cell.sample, steps);
}

void Editor::change_bytes(OpenFile& file, uint64_t kept, pid_t process,
                          const std::function<void()>& change) {
  const bool was_cut_off = std::exchange(file.is_cut_off, true);  // Unless this gets through.
  if (file.bytes.draft().empty()) {
    take_back(file);
    staging_.mark_in_use();
    file.bytes.start_draft(shown_path(file), kept);
  }
  file.stamp.reset();
  file.is_closing = false;
  file.writer = process;
  ::clock_gettime(CLOCK_REALTIME, &file.modified);
  change();
  file.is_cut_off = was_cut_off && kept > 0;
}

void Editor::write(Inode inode, uint64_t offset, std::string_view bytes, pid_t process) {
  const Changing changing(*this);
  const auto file = require_file(inode);
  change_bytes(*file, UINT64_MAX, process, [&] { file->bytes.write(offset, bytes); });
}

void Editor::cut(OpenFile& file, uint64_t size, pid_t process) {
  change_bytes(file, size, process, [&] { file.bytes.truncate(size); });
}

void Editor::truncate(Inode inode, uint64_t size, pid_t process) {
  const Changing changing(*this);
  const auto file = hold(inode);
  try {
    cut(*file, size, process);
    if (file->writers == 0) finish(*file);  // truncate(2) comes with no close.
  } catch (const std::exception&) {
    let_go(inode, false);
    throw;
  }
  let_go(inode, false);
}

ValueSetter::Steps Editor::steps_to_write(Cell cell, std::string contents) {
  try {
    return setter_->write(cell, std::move(contents));
  } catch (const Error& error) {
    const std::string line = fmt::format("a write was refused: {}", error.what());
    if (!error.is_unavailable() && refusals_.size() < kRefusalsKept) refusals_.push_back(line);
    throw;
  }
}

// Makes the draft its cell's value. It is gone afterwards if the value was refused, too.
void Editor::finish(OpenFile& file) {
  if (file.bytes.draft().empty() || !file.loose_path.empty()) return;
  file.is_closing = false;
  const auto sample = file.cell ? overlay_->set().find(file.cell->sample) : std::nullopt;
  if (sample && file.is_cut_off)
    fail(EIO, "{}: its writing failed, so it stays as it was", shown_path(file));
  std::string contents = file.bytes.read(0, UINT64_MAX);
  if (!sample || !file.cell) return file.bytes.end_draft(std::move(contents));  // It was removed.
  const Cell cell = {*sample, file.cell->column};
  ValueSetter::Steps steps;
  try {
    steps = steps_to_write(cell, contents);
  } catch (const Error& error) {
    if (!error.is_unavailable()) file.bytes.end_draft(std::move(contents));
    throw;
  }
  const SampleEdit* edit = overlay_->edits().find(cell.sample);
  for (const EditStep& step : steps) {
    auto& old = file.replaced[step.column];
    if (edit != nullptr && edit->values.contains(step.column)) old = edit->values.at(step.column);
  }
  add(cell.sample, steps);
  file.made = stamp_of(cell);
  if (file.wants_sync) overlay_->edits().log().sync();
  file.bytes.end_draft(std::move(contents));
}

bool Editor::flush(Inode inode, pid_t process, bool was_killed) {
  const Changing changing(*this);
  const auto file = require_file(inode);
  // A child that closes what it inherited says nothing about the writing.
  if (!file->cell || process != file->writer) return true;
  if (was_killed) {
    change_bytes(*file, UINT64_MAX, process, [] {});  // Takes back what an earlier close made.
    file->is_cut_off = true;
  }
  if (file->bytes.draft().empty()) return true;
  if (file->bytes.size() > 0 || file->is_cut_off) {
    finish(*file);
    return true;
  }
  // A shell empties the file and closes it once before the command writes.
  const auto sample = overlay_->set().find(file->cell->sample);
  try {
    if (sample) setter_->write({*sample, file->cell->column}, "");
  } catch (const Error& error) {
    if (error.is_unavailable()) throw;
    return false;
  }
  file->is_closing = true;
  return true;
}

void Editor::sync(Inode inode) {
  const std::lock_guard gate(gate_);
  if (const auto file = known_file(inode)) {
    file->wants_sync = true;
    file->bytes.sync();
  }
  overlay_->edits().log().sync();
}

void Editor::release(Inode inode, bool was_writing) {
  if (!was_writing) return let_go(inode, false);
  try {
    const auto file = require_file(inode);
    const bool is_last = --file->writers == 0;
    const Changing changing(*this);
    if (is_last && !(file->cell && file->is_cut_off)) finish(*file);
  } catch (const std::exception& error) {
    let_go(inode, true);
    return log_line(fmt::format("close: {}", error.what()));
  }
  let_go(inode, true);
}

void Editor::close_all(bool unmounted) {
  if (!unmounted) return;
  // Every program had closed its files, and only the kernel's word of that may be missing.
  const auto still_open = files_;
  for (const auto& [inode, file] : still_open) {
    while (file->writers > 0) release(inode, true);
  }
}

}  // namespace shardfs
