#include <gallery_assets.h>

#include <array>

#include "base/text.h"
#include "tree/core/generated_file.h"
#include "tree/directories/view_entries.h"
#include "tree/gallery/gallery_data.h"

namespace shardfs {
namespace gallery {
namespace {

// What the first page needs. All else opens by name, so a walk costs the same in any view.
constexpr auto kListed = std::to_array<std::string_view>(
    {"index.html", "gallery.css", "gallery.js", "view.js", "page-1.js"});

// The middle of a name such as page-12.js.
std::optional<std::string_view> subject_of(std::string_view name, std::string_view start) {
  constexpr std::string_view kEnd = ".js";
  if (!name.starts_with(start) || !name.ends_with(kEnd)) return std::nullopt;
  return name.substr(start.size(), name.size() - start.size() - kEnd.size());
}

// A page from file:// can load nothing but scripts.
Child data_file(const Json& data) { return text_file("galleryData(" + json_text(data) + ");\n"); }

Child page_file(const Scope& scope, std::string_view number) {
  const auto page = parse_integer<uint32_t>(number);
  if (!page || number.starts_with('0')) return {};
  if (*page > 1 && (*page - 1) * kPageSize >= scope.view->selection()->size()) return {};
  return data_file(page_data(scope, *page));
}

Child sample_file(const Scope& scope, std::string_view name) {
  const auto member = parse_member_name(scope.set(), name);
  if (!member || !scope.view->selection()->contains(*member)) return {};
  return data_file(sample_data(scope, *member));
}

Child field_file(const Scope& scope, std::string_view name) {
  const auto column = scope.catalog().find_column(name);
  if (!column || !is_single_valued(scope.column(*column))) return {};
  return data_file(field_data(scope, *column));
}

class GalleryDirectory final : public Directory {
 public:
  using Directory::Directory;

  Child find(Cursor&, std::string_view name) const override {
    if (name == "index.html") return text_file(std::string(kPage));
    if (name == "gallery.css") return text_file(std::string(kStyle));
    if (name == "gallery.js") return text_file(std::string(kScript));
    if (name == "view.js") return data_file(view_data(scope().as_edited()));
    if (const auto page = subject_of(name, "page-")) return page_file(scope().as_edited(), *page);
    if (const auto sample = subject_of(name, "sample-"))
      return sample_file(scope().as_edited(), *sample);
    if (const auto field = subject_of(name, "field-"))
      return field_file(scope().as_edited(), *field);
    if (const auto names = name == "box-names.js" ? box_names_column(scope()) : std::nullopt)
      return data_file(box_names_data(scope().as_edited(), *names));
    return {};
  }

  void list(Cursor&, uint64_t from, const Emit& emit) const override {
    for (uint64_t at = from; at < kListed.size(); ++at) {
      if (!emit(kListed[at], Kind::kFile, at + 1)) return;
    }
  }
};

}  // namespace
}  // namespace gallery

Child gallery_directory(const Scope& scope) {
  return std::make_shared<gallery::GalleryDirectory>(scope);
}

}  // namespace shardfs
