#include <gallery_assets.h>

#include "base/text.h"
#include "media/mask.h"
#include "tree/core/generated_file.h"
#include "tree/directories/directories.h"
#include "tree/gallery/gallery_data.h"
#include "tree/layouts/view_parts.h"

namespace shardfs {
namespace gallery {
namespace {

// The middle of a name such as page-12.js.
std::optional<std::string_view> subject_of(std::string_view name, std::string_view start,
                                           std::string_view end = ".js") {
  if (!name.starts_with(start) || !name.ends_with(end)) return std::nullopt;
  return name.substr(start.size(), name.size() - start.size() - end.size());
}

// A page from file:// can load nothing but scripts.
FilePtr data_file(const Json& data) { return text_file("galleryData(" + json_text(data) + ");\n"); }

FilePtr page_file(const Scope& scope, std::string_view number) {
  const auto page = parse_integer<uint32_t>(number);
  if (!page || number.starts_with('0')) return {};
  if (*page > 1 && (*page - 1) * kPageSize >= scope.view->selection()->size()) return {};
  return data_file(page_data(scope, *page));
}

FilePtr sample_file(const Scope& scope, std::string_view name) {
  const auto member = parse_member_name(scope.set(), name);
  if (!member || !scope.view->selection()->contains(*member)) return {};
  return data_file(sample_data(scope, *member));
}

// The subject is a sample's name, a dash and a column.
FilePtr mask_file(const Scope& scope, std::string_view subject) {
  const size_t dash = subject.find('-');
  if (dash == std::string_view::npos) return {};
  const auto member = parse_member_name(scope.set(), subject.substr(0, dash));
  const auto column = shown_column(scope, subject.substr(dash + 1));
  if (!member || !column || scope.column(*column).type != Type::kBytes) return {};
  const auto cursor = scope.set().cursor();
  if (!scope.view->selection()->contains(*member) || !cursor->has(member->sample, *column))
    return {};
  return text_file(
      coloured_mask(std::get<std::string_view>(cursor->value(member->sample, *column))));
}

FilePtr field_file(const Scope& scope, std::string_view name) {
  const auto column = scope.catalog().find_field(name);
  if (!column || !is_single_valued(scope.column(*column))) return {};
  return data_file(field_data(scope, *column));
}

// What the first page needs. All else opens by name, so a walk costs the same in any view.
std::vector<std::string> listed_files(const Scope& /*scope*/) {
  return {"index.html", "gallery.css", "gallery.js", "view.js", "page-1.js"};
}

FilePtr open_file(const Scope& scope, std::string_view name) {
  if (name == "index.html") return text_file(std::string(kPage));
  if (name == "gallery.css") return text_file(std::string(kStyle));
  if (name == "gallery.js") return text_file(std::string(kScript));
  if (name == "view.js") return data_file(view_data(scope));
  if (const auto page = subject_of(name, "page-")) return page_file(scope, *page);
  if (const auto sample = subject_of(name, "sample-")) return sample_file(scope, *sample);
  if (const auto mask = subject_of(name, "mask-", ".png")) return mask_file(scope, *mask);
  if (const auto field = subject_of(name, "field-")) return field_file(scope, *field);
  if (const auto names = name == "box-names.js" ? box_names_column(scope) : std::nullopt)
    return data_file(box_names_data(scope, *names));
  return {};
}

}  // namespace
}  // namespace gallery

Child gallery_directory(const Scope& scope) {
  return rendered_directory(scope, {gallery::listed_files, gallery::open_file});
}

}  // namespace shardfs
