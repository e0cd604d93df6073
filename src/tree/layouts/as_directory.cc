#include "tree/layouts/as_directory.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/log.h"
#include "base/text.h"
#include "tree/core/generated_file.h"
#include "tree/edits/edited_tree.h"
#include "tree/layouts/detection/detection_view.h"

namespace shardfs {
namespace {

constexpr auto kToolLayouts = std::to_array<const ToolLayout*>({
    &kImageFolderLayout,
    &kYoloLayout,
    &kCocoLayout,
    &kVocLayout,
    &kPairsLayout,
    &kSpeechLayout,
    &kWebDatasetLayout,
    &kJsonLinesLayout,
});

// A tool takes a file whose lookup fails for one that is not there, and Ultralytics then takes the
// image for a background. So such a file fails when it is read.
class UnreadableFile final : public GeneratedFile {
 public:
  // NOLINTNEXTLINE(bugprone-throw-keyword-missing): each read throws it.
  explicit UnreadableFile(Error error) : error_(std::move(error)) {}

  uint64_t size() const override { return 1; }
  std::string read(uint64_t /*offset*/, uint64_t /*length*/) const override { rethrow(error_); }

 private:
  Error error_;
};

// The samples' files of one folder, for one request.
class SampleEntries {
 public:
  SampleEntries(const MemberFiles& files, Cursor& cursor)
      : files_(files), cursor_(cursor), names_(files.names ? files.names->table() : nullptr) {}

  Child find(std::string_view name) const {
    // An ending may have several dots, and so may a stem.
    for (size_t dot = name.rfind('.'); dot != std::string_view::npos && dot > 0;
         dot = name.rfind('.', dot - 1)) {
      const auto member = member_with(name.substr(0, dot));
      if (!member) continue;
      for (const SampleFile& kind : files_.kinds) {
        if (!has(*member, kind) || name.substr(dot) != ending_of(*member, kind)) continue;
        if (kind.column) return cell_of(*member, *kind.column);
        return text_of(kind, *member);
      }
    }
    return {};
  }

  // Its offsets count on from `start`.
  void list(uint64_t start, uint64_t from, const Emit& emit) const {
    const auto members = files_.scope.view->selection();
    const uint64_t kinds = files_.kinds.size();
    std::string name;
    for (uint64_t at = from - start; at < members->size() * kinds; ++at) {
      const Member member = members->at(at / kinds);
      const SampleFile& kind = files_.kinds[at % kinds];
      if (!has(member, kind)) continue;
      name = names_ ? std::string(names_->stem(member)) : member_name(cursor_.set(), member);
      const Listed what = kind.column ? Listed(cell_of(member, *kind.column)) : NodeKind::kFile;
      if (!emit(name += ending_of(member, kind), what, start + at + 1)) return;
    }
  }

 private:
  FilePtr text_of(const SampleFile& kind, Member member) const try {
    return text_file(kind.text(*files_.scope.catalog().cursor(), member));
  } catch (const DataError& error) {
    return std::make_shared<UnreadableFile>(error);
  }

  static Cell cell_of(Member member, size_t column) {
    return {member.sample, static_cast<uint32_t>(column)};
  }

  std::optional<Member> member_with(std::string_view stem) const {
    const auto member = names_ ? names_->find(stem) : parse_member_name(cursor_.set(), stem);
    if (!member || (files_.names && files_.names->among.view == files_.scope.view)) return member;
    return files_.scope.view->selection()->contains(*member) ? member : std::nullopt;
  }

  bool has(Member member, const SampleFile& kind) const {
    return !kind.column || cursor_.has(member.sample, *kind.column);
  }

  std::string ending_of(Member member, const SampleFile& kind) const {
    std::string ending = kind.ending;
    if (!kind.column || kind.is_whole_ending) return ending;
    if (files_.names && files_.names->column == kind.column)
      return ending.append(names_->extension(member));
    return ending.append(
        files_.scope.snapshot->extensions.of(cursor_, cell_of(member, *kind.column)));
  }

  const MemberFiles& files_;
  Cursor& cursor_;
  std::shared_ptr<const NameTable> names_;
};

// A folder of a layout. It is described when it is first used, and again after an edit.
class LayoutDirectory final : public Directory,
                              public std::enable_shared_from_this<LayoutDirectory> {
 public:
  LayoutDirectory(const Scope& scope, ToolFolder::Filler fill)
      : Directory(scope), fill_(std::move(fill)) {}

  Child find(Cursor& cursor, std::string_view name) const override {
    const auto own = folder();
    if (const ToolFolder::NamedPart* part = own->find(name)) {
      if (part->make) return part->make();
      return std::make_shared<LayoutDirectory>(
          scope(), [parent = shared_from_this(), name = part->name](ToolFolder& below) {
            parent->fill_part(name, below);
          });
    }
    return own->samples() ? SampleEntries(*own->samples(), cursor).find(name) : Child();
  }

  void list(Cursor& cursor, uint64_t from, const Emit& emit) const override {
    const auto own = folder();
    const uint64_t parts = own->parts().size();
    for (uint64_t at = from; at < parts; ++at) {
      const ToolFolder::NamedPart& part = own->parts()[at];
      if (!part.is_listed) continue;
      if (!emit(part.name, part.make ? NodeKind::kFile : NodeKind::kDirectory, at + 1)) return;
    }
    if (own->samples())
      SampleEntries(*own->samples(), cursor).list(parts, std::max(from, parts), emit);
  }

  bool may_rename_entries() const override { return scope().overlay() != nullptr; }

 private:
  // No lock is held while it is described, since that reads the set.
  std::shared_ptr<const ToolFolder> folder() const {
    const uint64_t now = scope().overlay() != nullptr ? scope().overlay()->generation() : 0;
    std::unique_lock lock(mutex_);
    if (folder_ && generation_ == now) return folder_;
    lock.unlock();
    auto described = std::make_shared<ToolFolder>();
    fill_(*described);
    lock.lock();
    generation_ = now;
    return folder_ = std::move(described);
  }

  void fill_part(const std::string& name, ToolFolder& below) const {
    const auto own = folder();
    const ToolFolder::NamedPart* part = own->find(name);
    if (part == nullptr || !part->fill) fail(ENOENT, "{}: gone since the last edit", name);
    part->fill(below);
  }

  ToolFolder::Filler fill_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const ToolFolder> folder_;
  mutable uint64_t generation_ = 0;
};

FilePtr layout_readme(const Scope& scope, const ToolLayout& layout) {
  std::string text = fmt::format("{}\n\nThe view has {}.\n", trim(layout.about),
                                 count_of(scope.view->selection()->size(), "sample"));
  for (const std::string& sentence : layout.left_out(scope)) text += as_one_line(sentence) + '\n';
  return text_file(std::move(text));
}

class AsDirectory final : public Directory {
 public:
  using Directory::Directory;

  Child find(Cursor&, std::string_view name) const override {
    const ToolLayout* layout = find_tool_layout(name);
    if (layout == nullptr) return {};
    const std::string below = join_path(join_path(view().path(), "as"), name);
    try {
      return layout_directory(scope(), *layout,
                              scope().snapshot->options.mount_point + "/" + below);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::kRefused) throw;
      log_line(fmt::format("{}: {}", below, error.what()));
      return {};
    }
  }

  void list(Cursor&, uint64_t from, const Emit& emit) const override {
    const Scope now = scope().as_edited();
    for (uint64_t at = from; at < kToolLayouts.size(); ++at) {
      const ToolLayout& layout = *kToolLayouts[at];
      if (layout.lacks(now).empty() && !emit(layout.name, NodeKind::kDirectory, at + 1)) return;
    }
  }
};

}  // namespace

std::span<const ToolLayout* const> tool_layouts() { return kToolLayouts; }

const ToolLayout* find_tool_layout(std::string_view name) {
  const auto* found = std::ranges::find(kToolLayouts, name, &ToolLayout::name);
  return found != kToolLayouts.end() ? *found : nullptr;
}

DirectoryPtr layout_directory(const Scope& scope, const ToolLayout& layout, std::string place) {
  if (const std::string lack = layout.lacks(scope.as_edited()); !lack.empty())
    refuse("the layout {} needs {}", layout.name, lack);
  return std::make_shared<LayoutDirectory>(
      scope, [scope, &layout, place = std::move(place)](ToolFolder& top) {
        const Scope now = scope.as_edited();
        top.add_file("README.txt", [now, &layout] { return layout_readme(now, layout); });
        layout.fill(now, place, top);
      });
}

Child as_directory(const Scope& scope) { return std::make_shared<AsDirectory>(scope); }

}  // namespace shardfs
