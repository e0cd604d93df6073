#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tree/core/generated_file.h"
#include "tree/core/node.h"
#include "tree/layouts/file_names.h"

// A layout arranges a view as some tool wants it. It only describes its folders: as_directory.cc
// shows them in a mount, and tree_copy.cc writes them to a disk.
//
// Every Scope that a layout gets already has the pending edits, and never changes. The functions
// that it hands over run when their name is looked up, on any thread, and live as long as the
// kernel remembers the folder. So they capture Scopes and other small things by value, and get what
// is large from View::cached(). What is cached must not hold a Scope, or it is never freed.
namespace shardfs {

// One kind of file that each sample of a folder has. Its name is the sample's stem and an ending.
struct SampleFile {
  // A column's own file, which shares the kernel's cache and the prefetcher with the other views.
  // A sample that lacks the value has none.
  std::optional<size_t> column = {};
  // Or a short text, made at each lookup. The cursor also serves computed fields.
  std::function<std::string(Cursor&, Member)> text = {};
  // Such as ".txt". A column's file has its own extension after it, unless `is_whole_ending`.
  std::string ending = {};
  bool is_whole_ending = false;
};

// Files for each member of a view, listed in its order.
struct MemberFiles {
  Scope scope;
  // Gives the stems, and must cover those members. Without it, a stem is the sample's name.
  std::optional<FileNames> names;
  std::vector<SampleFile> kinds;
};

// What one folder of a layout holds. Names must be distinct, and safe: see safe_name().
class ToolFolder {
 public:
  using Filler = std::function<void(ToolFolder&)>;
  using Maker = std::function<FilePtr()>;
  struct NamedPart {
    std::string name;
    Filler fill;  // Of a folder.
    Maker make;   // Of a file.
    bool is_listed = true;
  };

  void add_folder(std::string name, Filler fill) { add({std::move(name), std::move(fill), {}}); }
  // One that opens by its name in a mount, but is neither listed nor copied.
  void add_unlisted_folder(std::string name, Filler fill) {
    add({std::move(name), std::move(fill), {}, false});
  }
  // Make it with text_file(), rendered_file() or joined_file(). It is always listed, as tools look
  // for their files, so `ls -l` makes it.
  void add_file(std::string name, Maker make) { add({std::move(name), {}, std::move(make)}); }
  // At most once.
  void add_samples(MemberFiles files) { samples_ = std::move(files); }

  const std::vector<NamedPart>& parts() const { return parts_; }
  const NamedPart* find(std::string_view name) const;
  const std::optional<MemberFiles>& samples() const { return samples_; }

 private:
  void add(NamedPart part);

  std::vector<NamedPart> parts_;
  std::map<std::string, size_t, std::less<>> by_name_;
  std::optional<MemberFiles> samples_;
};

// Each has a line in kToolLayouts, in as_directory.cc. Any of its functions may refuse().
struct ToolLayout {
  std::string_view name;
  // The start of its README.txt: what it holds, and for which tools.
  std::string_view about;
  // Empty if the view's columns allow it. Otherwise what is missing, to follow "needs": "a column
  // `boxes`". It is asked whenever as/ is listed, so it makes no pass over the samples.
  std::string (*lacks)(const Scope&);
  // Describes the top folder, which gains a README.txt. `place` is where that folder lies, mounted
  // or copied: an absolute path, which may hold any character.
  void (*fill)(const Scope&, const std::string& place, ToolFolder& top);
  // What it leaves out, a sentence each, for the README.txt and for the report of a copy.
  std::vector<std::string> (*left_out)(const Scope&);
};

// A sentence that names the view's columns but for `held`, if there are any.
std::vector<std::string> columns_not_held(const Scope& scope, const std::vector<size_t>& held);

extern const ToolLayout kImageFolderLayout;
extern const ToolLayout kPairsLayout;
extern const ToolLayout kSpeechLayout;
extern const ToolLayout kWebDatasetLayout;
extern const ToolLayout kJsonLinesLayout;

}  // namespace shardfs
