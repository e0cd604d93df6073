#include "tree/directories/directories.h"

#include <fmt/format.h>

#include "base/files/path.h"
#include "base/text.h"
#include "tree/core/generated_file.h"
#include "tree/core/work_ahead.h"
#include "tree/directories/names.h"
#include "tree/edits/edited_members.h"
#include "tree/edits/edited_tree.h"

namespace shardfs {
namespace {

Cell cell_of(uint32_t sample, size_t column) { return {sample, static_cast<uint32_t>(column)}; }

bool is_removed(const Scope& scope, Cell cell) {
  return scope.overlay() != nullptr && scope.overlay()->is_removed(cell);
}

// The bare name opens too.
bool names_cell(const Scope& scope, Cursor& cursor, Cell cell, std::string_view name) {
  if (!cursor.has(cell.sample, cell.column)) return false;
  const std::string_view extension = extension_of(name);
  return extension.empty() || scope.snapshot->extensions.accepts(cursor, cell, extension);
}

class SampleDirectory final : public Directory {
 public:
  SampleDirectory(const Scope& scope, uint32_t sample) : Directory(scope), sample_(sample) {}

  Child find(Cursor& cursor, std::string_view name) const override {
    const auto cell = named(cursor, name);
    return cell && !is_removed(scope(), *cell) ? *cell : Child();
  }

  std::optional<Cell> find_removed(Cursor& cursor, std::string_view name) const override {
    const auto cell = named(cursor, name);
    return cell && is_removed(scope(), *cell) ? cell : std::nullopt;
  }

  void list(Cursor& cursor, uint64_t from, const Emit& emit) const override {
    std::string name;
    for (uint64_t at = from; at < view().columns().size(); ++at) {
      const Cell cell = cell_of(sample_, view().columns()[at]);
      if (!cursor.has(cell.sample, cell.column) || is_removed(scope(), cell)) continue;
      name = scope().column(cell.column).name;
      if (!emit(name += scope().snapshot->extensions.of(cursor, cell), cell, at + 1)) return;
    }
  }

  Place place() const override {
    return {Place::kSample, "samples/" + member_name(scope().set(), {sample_})};
  }

 private:
  std::optional<Cell> named(Cursor& cursor, std::string_view name) const {
    const auto column = scope().catalog().find_column(without_extension(name));
    if (!column || !view().has_column(*column)) return std::nullopt;
    const Cell cell = cell_of(sample_, *column);
    return names_cell(scope(), cursor, cell, name) ? std::optional(cell) : std::nullopt;
  }

  uint32_t sample_;
};

class MemberListing final : public Directory {
 public:
  MemberListing(const Scope& scope, std::optional<size_t> column, Subset subset)
      : Directory(scope), column_(column), subset_(std::move(subset)) {}

  Child find(Cursor& cursor, std::string_view name) const override {
    const auto member = parse_member_name(cursor.set(), column_ ? without_extension(name) : name);
    if (!member || !opens(cursor, *member)) return {};
    if (!column_) return *member;
    const Cell cell = cell_of(member->sample, *column_);
    return !is_removed(scope(), cell) && names_cell(scope(), cursor, cell, name) ? cell : Child();
  }

  std::optional<Cell> find_removed(Cursor& cursor, std::string_view name) const override {
    const auto member = parse_member_name(cursor.set(), without_extension(name));
    if (!member || !column_) return std::nullopt;
    const Cell cell = cell_of(member->sample, *column_);
    if (!is_removed(scope(), cell) || !names_cell(scope(), cursor, cell, name)) return std::nullopt;
    const auto stored = subset_.stored(view());
    return edited(*stored, cursor).would_contain(*member) ? std::optional(cell) : std::nullopt;
  }

  void list(Cursor& cursor, uint64_t from, const Emit& emit) const override {
    const auto stored = subset_.stored(view());
    std::string name;
    const auto offer = [&](Member member, uint64_t next) {
      name.clear();
      append_member_name(name, cursor.set(), member);
      if (!column_) return emit(name, member, next);
      const Cell cell = cell_of(member.sample, *column_);
      if (!cursor.has(cell.sample, cell.column) || is_removed(scope(), cell)) return true;
      return emit(name += scope().snapshot->extensions.of(cursor, cell), cell, next);
    };
    if (scope().overlay() != nullptr)
      return edited(*stored, cursor).list(from, candidates(), offer);
    if (from == 0 && column_ && !scope().catalog().is_computed(*column_) &&
        !scope().catalog().is_costly(*column_)) {
      work_ahead_of_listing(cursor.set(), *stored, *column_);
    }
    for (uint64_t at = from; at < stored->size(); ++at) {
      if (!offer(stored->at(at), at + 1)) return;
    }
  }

  Place place() const override { return subset_.place; }

 private:
  EditedMembers edited(const Members& stored, Cursor& cursor) const {
    return {view(), stored, subset_.test, scope().overlay()->edits().samples(), cursor};
  }

  const std::set<uint32_t>& candidates() const {
    static const std::set<uint32_t> kNone;
    const EditedTree& overlay = *scope().overlay();
    const Place& own = subset_.place;
    if (own.kind != Place::kValue && own.kind != Place::kClass) return overlay.revised_samples();
    const auto* entry = overlay.values_of(scope().catalog(), own.field)
                            .find(value_name(scope().column(own.field).type, view_of(own.value)));
    return entry != nullptr ? entry->samples : kNone;
  }

  // A sample's directory outlasts its last file until rmdir, and its listing while an editor still
  // has files in it.
  bool opens(Cursor& cursor, Member member) const {
    const auto stored = subset_.stored(view());
    const EditedTree* overlay = scope().overlay();
    const SampleEdit* edit = overlay != nullptr ? overlay->edits().find(member.sample) : nullptr;
    if (edit == nullptr) return stored->contains(member);
    if (edit->is_dropped) return false;
    if (edited(*stored, cursor).would_contain(member)) return true;
    return !column_ && stored->contains(member) &&
           overlay->is_kept(SampleDirectory(scope(), member.sample).place().path);
  }

  std::optional<size_t> column_;
  Subset subset_;
};

class ColumnListing final : public Directory {
 public:
  ColumnListing(const Scope& scope, ColumnTest is_listed, ColumnOpener open)
      : Directory(scope), is_listed_(is_listed), open_(std::move(open)) {}

  Child find(Cursor&, std::string_view name) const override {
    const auto column = scope().catalog().find_field(name);
    if (DirectoryPtr found = column ? open_(scope(), *column) : nullptr) return found;
    return {};
  }

  void list(Cursor&, uint64_t from, const Emit& emit) const override {
    for (uint64_t at = from; at < view().columns().size(); ++at) {
      const size_t column = view().columns()[at];
      if (!is_listed_(scope(), column)) continue;
      if (!emit(scope().column(column).name, NodeKind::kDirectory, at + 1)) return;
    }
  }

 private:
  ColumnTest is_listed_;
  ColumnOpener open_;
};

class RenderedDirectory final : public Directory {
 public:
  RenderedDirectory(const Scope& scope, RenderedFiles files) : Directory(scope), files_(files) {}

  Child find(Cursor&, std::string_view name) const override {
    const Scope now = scope().as_edited();
    if (name == kNotice && files_.are_costly(now)) {
      return text_file(fmt::format(
          "These files are here, and open by name:\n\n{}\n\nThey are not listed, because telling "
          "their sizes takes a pass over this large view.\n",
          join(files_.names(now), "\n")));
    }
    const FilePtr file = files_.open(now, name);
    return file ? file : Child();
  }

  void list(Cursor&, uint64_t from, const Emit& emit) const override {
    const Scope now = scope().as_edited();
    const auto names =
        files_.are_costly(now) ? std::vector{std::string(kNotice)} : files_.names(now);
    for (uint64_t at = from; at < names.size(); ++at) {
      if (!emit(names[at], NodeKind::kFile, at + 1)) return;
    }
  }

 private:
  static constexpr std::string_view kNotice = "README.txt";

  RenderedFiles files_;
};

}  // namespace

DirectoryPtr sample_directory(const Scope& scope, uint32_t sample) {
  return std::make_shared<SampleDirectory>(scope, sample);
}

DirectoryPtr member_listing(const Scope& scope, Subset subset, std::optional<size_t> column) {
  return std::make_shared<MemberListing>(scope, column, std::move(subset));
}

DirectoryPtr column_listing(const Scope& scope, ColumnTest is_listed, ColumnOpener open) {
  return std::make_shared<ColumnListing>(scope, is_listed, std::move(open));
}

bool is_index_field(const Scope& scope, size_t column) {
  return !scope.column(column).is_blob() && scope.catalog().is_indexed(column);
}

DirectoryPtr rendered_directory(const Scope& scope, RenderedFiles files) {
  return std::make_shared<RenderedDirectory>(scope, files);
}

}  // namespace shardfs
