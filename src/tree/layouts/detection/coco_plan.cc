#include "tree/layouts/detection/coco_plan.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <tuple>

#include "base/files/path.h"
#include "base/json_parts.h"
#include "base/text.h"

namespace shardfs {
namespace {

// New ids go on from the largest.
std::optional<int64_t> coco_id_in(std::string_view text) {
  constexpr int64_t kLargestId = int64_t{1} << 62;
  const auto id = parse_integer(text);
  return id && *id < kLargestId ? id : std::nullopt;
}

std::string_view own_image_id(const AnnotationParts& parts) {
  return parts.is_of_coco() ? json_member_text(parts.image, "id") : std::string_view();
}

// captions_val2017 gives captions.
std::string without_splits(std::string_view text, char separator) {
  std::vector<std::string> words;
  for (const std::string_view word : split(text, separator)) {
    if (!word.empty() && use_of_split(word) == SplitUse::kUnknown) words.emplace_back(word);
  }
  return join(words, {&separator, 1});
}

void add_records(std::span<const std::string_view> records,
                 std::map<std::string, std::string>& by_id) {
  for (const std::string_view record : records) {
    if (!record.empty()) by_id.try_emplace(std::string(json_member_text(record, "id")), record);
  }
}

}  // namespace

std::vector<CocoKind> CocoKind::all_of(const BoxClasses& classes) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> groups;
  for (const std::string& key : classes.other_files) {
    const std::string path = json_string_in('"' + key + '"').value_or("");
    groups[{without_splits(without_extension(base_name(path)), '_'),
            without_splits(parent_of(path), '/')}]
        .push_back(key);
  }
  std::vector<CocoKind> kinds = {{"instances"}};
  for (auto& [group, paths] : groups) {
    const std::string stem = group.first.empty() ? "other" : safe_name(group.first.substr(0, 40));
    std::string name = stem;
    for (int nth = 2; std::ranges::count(kinds, name, &CocoKind::name) > 0; ++nth)
      name = stem + std::to_string(nth);
    kinds.push_back({std::move(name), std::move(paths)});
  }
  return kinds;
}

CocoEntries::CocoEntries(const AnnotatedImage& image, const CocoKind& kind) {
  const auto take = [&](const AnnotationParts& parts) {
    std::ranges::copy(json_items(parts.annotations), std::back_inserter(records));
    std::ranges::copy(json_items(parts.categories), std::back_inserter(categories));
  };
  if (kind.has_boxes()) {
    objects = image.objects();
    if (image.parts().annotations.size() > 2) take(image.parts());
    return;
  }
  for (JsonParts files(image.parts().other); const auto file = files.next();) {
    if (std::ranges::count(kind.paths, file->key) > 0) take(AnnotationParts(file->value));
  }
}

// pycocotools takes a match with the id 0 for no match.
std::optional<int64_t> CocoEntries::own_id(size_t nth) const {
  const auto id =
      coco_id_in(nth < objects.size() ? objects[nth].record.id
                                      : json_member_text(records[nth - objects.size()], "id"));
  return id != 0 ? id : std::nullopt;
}

// The ids that some of a file's samples ask for.
struct CocoPlan::IdClaims {
  enum ClaimKind : uint8_t { kOwnNumber, kSampleName };
  struct IdClaim {
    auto rank() const { return std::tie(id, kind, member, place); }

    int64_t id = 0;
    ClaimKind kind = kOwnNumber;
    Member member;
    AnnotationPlace place;
  };

  void add_image(const AnnotationParts& parts, uint32_t name, Member member, uint64_t position) {
    const std::string_view own = own_image_id(parts);
    IdClaim claim{name, kSampleName, member, {position, 0}};
    if (const auto number = coco_id_in(own)) claim = {*number, kOwnNumber, member, claim.place};
    if (own.starts_with('"')) text_hashes.push_back(std::hash<std::string_view>()(own));
    images.push_back(claim);
  }

  std::vector<IdClaim> images;
  std::vector<size_t> text_hashes;
  std::vector<IdClaim> annotations;
  std::map<std::string, std::string> licenses;
  std::map<std::string, std::string> categories;
  uint64_t first_annotated = UINT64_MAX;
  uint64_t unusable_ids = 0;
};

CocoPlan::CocoPlan(const DetectionView& view, const Scope& part, const CocoKind& kind)
    : first_new_ids_(part.view->selection()->size()) {
  std::vector<IdClaims> tasks(DetectionView::task_count(part));
  DetectionView::visit_members(
      part, [&](size_t task, Cursor& cursor, uint64_t position, Member member) {
        IdClaims& claims = tasks[task];
        const AnnotatedImage image(cursor, member.sample, view.columns());
        claims.add_image(image.parts(), part.set().name_of(member.sample), member, position);
        add_records({&image.parts().license, 1}, claims.licenses);
        const CocoEntries entries(image, kind);
        add_records(entries.categories, claims.categories);
        if (entries.size() > 0) claims.first_annotated = std::min(claims.first_annotated, position);
        for (size_t nth = 0; nth < entries.size(); ++nth) {
          const auto id = entries.own_id(nth);
          if (id)
            claims.annotations.push_back({*id, IdClaims::kOwnNumber, member, {position, nth}});
          if (!id) ++first_new_ids_[position];
          if (!id && nth < entries.objects.size() && !entries.objects[nth].record.id.empty())
            ++claims.unusable_ids;
        }
      });
  IdClaims all;
  for (IdClaims& task : tasks) {
    std::ranges::copy(std::exchange(task.images, {}), std::back_inserter(all.images));
    std::ranges::copy(task.text_hashes, std::back_inserter(all.text_hashes));
    std::ranges::copy(std::exchange(task.annotations, {}), std::back_inserter(all.annotations));
    licenses.merge(task.licenses);
    categories.merge(task.categories);
    first_annotated = std::min(first_annotated, task.first_annotated);
    renumbered += task.unusable_ids;
  }
  settle_images(all);
  settle_annotations(all);
}

// Python cannot sort texts among numbers, so ids that are texts stay only if all can.
void CocoPlan::settle_images(IdClaims& claims) {
  std::vector<size_t>& hashes = claims.text_hashes;
  std::ranges::sort(hashes);
  has_text_ids_ =
      hashes.size() == claims.images.size() && std::ranges::adjacent_find(hashes) == hashes.end();
  if (has_text_ids_) return;
  renumbered += hashes.size();
  std::vector<IdClaims::IdClaim>& images = claims.images;
  std::ranges::sort(images, {}, &IdClaims::IdClaim::rank);
  int64_t next = images.back().id + 1;
  for (size_t i = 1; i < images.size(); ++i) {
    if (images[i].id != images[i - 1].id) continue;
    new_image_ids_[images[i].place.first] = next++;
    renumbered += images[i].kind == IdClaims::kOwnNumber ? 1 : 0;
  }
}

void CocoPlan::settle_annotations(IdClaims& claims) {
  std::vector<IdClaims::IdClaim>& all = claims.annotations;
  std::ranges::sort(all, {}, &IdClaims::IdClaim::rank);
  for (size_t i = 1; i < all.size(); ++i) {
    if (all[i].id != all[i - 1].id) continue;
    taken_ids_.push_back(all[i].place);
    ++first_new_ids_[all[i].place.first];
  }
  std::ranges::sort(taken_ids_);
  renumbered += taken_ids_.size();
  // Until now, each is how many new ids its sample needs.
  int64_t next = std::max<int64_t>(all.empty() ? 0 : all.back().id, 0) + 1;
  for (int64_t& first : first_new_ids_) next += std::exchange(first, next);
}

std::string CocoPlan::image_id(uint64_t position, const AnnotationParts& parts,
                               uint32_t name) const {
  const std::string_view own = own_image_id(parts);
  if (has_text_ids_) return std::string(own);
  const auto given = new_image_ids_.find(position);
  return std::to_string(given != new_image_ids_.end() ? given->second
                                                      : coco_id_in(own).value_or(name));
}

std::vector<int64_t> CocoPlan::annotation_ids(uint64_t position, const CocoEntries& entries) const {
  std::vector<int64_t> ids(entries.size());
  int64_t next = first_new_ids_[position];
  for (size_t nth = 0; nth < ids.size(); ++nth) {
    const auto own = entries.own_id(nth);
    const bool stays =
        own && !std::ranges::binary_search(taken_ids_, AnnotationPlace(position, nth));
    ids[nth] = stays ? *own : next++;
  }
  return ids;
}

uint64_t CocoPlan::weight() const {
  return first_new_ids_.size() * sizeof(int64_t) + taken_ids_.size() * sizeof(AnnotationPlace) +
         new_image_ids_.size() * 64 + (licenses.size() + categories.size()) * 256;
}

}  // namespace shardfs
