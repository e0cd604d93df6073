// as/imagefolder: <split>/<class>/<file>.

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"
#include "dataset/class_columns.h"
#include "dataset/roles.h"
#include "dataset/schema.h"
#include "tree/layouts/dataset_card.h"
#include "tree/layouts/tool_layout.h"
#include "tree/layouts/view_parts.h"

namespace shardfs {
namespace {

constexpr std::string_view kClassNameColumn = "class_name";

// The column whose values are the classes: the label, or else their names.
std::optional<size_t> class_column_of(const Scope& scope) {
  const auto is_fit = [&](std::optional<size_t> column) {
    return column && !scope.catalog().is_computed(*column) && scope.view->has_column(*column) &&
           (scope.column(*column).is_integer() || scope.column(*column).type == Type::kString);
  };
  if (const auto label = scope.view->settings().roles.label; is_fit(label)) return label;
  for (const ClassFeature& feature : scope.set().provenance().features.classes) {
    const auto label = shown_column(scope, feature.label_column);
    if (feature.name_column == kClassNameColumn && is_fit(label)) return label;
  }
  return shown_string_column(scope, kClassNameColumn);
}

// All the classes of the set, so that a loader numbers them alike in every view.
struct ClassFolders {
  static constexpr uint32_t kNoClass = UINT32_MAX;

  uint64_t weight() const { return names.size() * 64 + folder_of_code.size() * sizeof(uint32_t); }

  std::vector<std::string> names;        // Sorted as text, which is the order of the labels too.
  std::vector<uint32_t> folder_of_code;  // By the code of a value of the column.
  bool are_labels_places = true;         // Whether each label is its folder's place among them.
};

ClassFolders folders_of_texts(const CodedColumn& field) {
  std::map<std::string, uint32_t> codes;
  for (uint32_t code = 0; code < field.value_count(); ++code) {
    const auto text = std::get<std::string_view>(field.value(code));
    if (text.empty()) continue;
    std::string name = safe_name(text);
    while (!codes.emplace(name, code).second) name += '_';
  }
  ClassFolders folders{{}, std::vector(field.value_count(), ClassFolders::kNoClass)};
  for (const auto& [name, code] : codes) {
    folders.folder_of_code[code] = folders.names.size();
    folders.names.push_back(name);
  }
  return folders;
}

// Each label, with its name if its samples agree on one. Among other negative numbers, -1 is a
// label like them.
std::map<int64_t, std::string> names_of_labels(const Scope& scope, size_t column) {
  const std::string& own = scope.column(column).name;
  const auto& listed = scope.set().provenance().features.classes;
  const auto feature = std::ranges::find(listed, own, &ClassFeature::label_column);
  const ClassColumns usual(scope.set().schema());
  std::optional<size_t> name_column;
  if (feature != listed.end())
    name_column = find_string_column(scope.set().schema(), feature->name_column);
  const bool is_usual = !name_column && usual.label == column;
  if (is_usual) name_column = usual.name;

  const auto labels = scope.catalog().field(column);
  std::vector<std::optional<std::string>> found(labels->value_count());
  if (name_column) {
    scope.set().scan(
        name_column.value_or(0),
        [&](uint64_t sample, const ValueView& value) {
          const uint32_t code = labels->code(sample);
          if (code == CodedColumn::kNoCode) return;
          const auto name = is_usual ? usual.name_in(value) : std::get<std::string_view>(value);
          if (found[code] != name) found[code] = found[code] ? "" : name;
        },
        IfDamaged::kSkip);
  }
  // Files that lie in folders such as images/ do not call all their classes so.
  if (is_usual &&
      (usual.name_is_path || std::ranges::any_of(scope.set().shard_facts(), has_folder_names)) &&
      std::set(found.begin(), found.end()).size() < found.size())
    std::ranges::fill(found, std::nullopt);
  std::map<int64_t, std::string> names;
  std::set<std::string> taken;
  for (uint32_t code = 0; code < found.size(); ++code)
    taken.insert(names[std::get<int64_t>(labels->value(code))] = found[code].value_or(""));
  for (size_t label = 0; feature != listed.end() && label < feature->names.size(); ++label) {
    if (taken.contains(feature->names[label]) || feature->is_filler(label)) continue;
    if (std::string& name = names[static_cast<int64_t>(label)]; name.empty())
      name = feature->names[label];
  }
  if (own == kLabelColumn || (!names.empty() && names.begin()->first == -1)) names.erase(-1);
  return names;
}

// A loader numbers the folders in the order of their names. Where that is not the order of the
// labels, each name starts with its place.
ClassFolders folders_of_labels(const Scope& scope, size_t column) {
  const auto named = names_of_labels(scope, column);
  ClassFolders folders;
  for (const auto& [label, name] : named) {
    folders.are_labels_places &= label == std::ssize(folders.names);
    folders.names.push_back(name.empty() ? std::to_string(label) : safe_name(name));
  }
  if (std::ranges::adjacent_find(folders.names, std::greater_equal()) != folders.names.end()) {
    const bool has_negative = named.begin()->first < 0;
    const auto number = [&](int64_t label, size_t place) {
      return std::to_string(has_negative ? static_cast<int64_t>(place) : label);
    };
    const size_t width = number(named.rbegin()->first, named.size() - 1).size();
    size_t place = 0;
    for (const auto& [label, unused] : named) {
      const std::string own = number(label, place);
      std::string& name = folders.names[place++];
      name = name == own ? fmt::format("{:0>{}}", own, width)
                         : fmt::format("{:0>{}}_{}", own, width, name);
    }
  }
  const auto field = scope.catalog().field(column);
  folders.folder_of_code.assign(field->value_count(), ClassFolders::kNoClass);
  uint32_t place = 0;
  for (const auto& [label, unused] : named) {
    if (const auto code = field->find(label)) folders.folder_of_code[*code] = place;
    ++place;
  }
  return folders;
}

class ImageFolders {
 public:
  explicit ImageFolders(const Scope& scope)
      : scope_(scope),
        image_(media_column(scope, MediaKind::kImage).value()),
        class_(class_column_of(scope).value()) {}

  void fill(const std::string& place, ToolFolder& top) const {
    std::vector<SplitPattern> labelled;
    const auto classes = folders();
    for (const ViewSplit& each : splits_of(scope_)) {
      top.add_folder(each.name,
                     [*this, part = each.scope](ToolFolder& own) { fill_split(part, own); });
      if (has_classes(each.scope)) labelled.push_back({each.name, each.name + "/*/*"});
    }
    if (labelled.empty()) return;
    const Json label = {{"class_label", {{"names", classes->names}}}};
    const Json features = {{{"name", "image"}, {"dtype", "image"}},
                           {{"name", "label"}, {"dtype", label}}};
    add_dataset_card(scope_, place, labelled, {{"drop_labels", false}, {"features", features}},
                     top);
  }

  std::vector<std::string> left_out() const {
    std::vector<std::string> notes;
    const auto note = [&](uint64_t count, std::string_view noun, std::string_view text) {
      if (count > 0) notes.push_back(fmt::format("{} {}", count_of(count, noun), text));
    };
    const auto classes = folders();
    uint64_t without_class = 0;
    uint64_t without_image = 0;
    uint64_t unusual = 0;
    uint64_t empty = 0;
    const auto cursor = scope_.set().cursor();
    for (const ViewSplit& each : splits_of(scope_)) {
      const auto buckets = partition(each.scope);
      without_class += buckets->positions(classes->names.size()).size();
      for (uint32_t place = 0; has_classes(each.scope) && place < classes->names.size(); ++place)
        empty += buckets->positions(place).empty() ? 1 : 0;
      const auto names = FileNames{each.scope, image_}.table();
      const auto members = each.scope.view->selection();
      for (const Member member : *members) {
        if (!cursor->has(member.sample, image_)) {
          ++without_image;
        } else if (!is_taken_by_torchvision(names->extension(member))) {
          ++unusual;
        }
      }
    }
    note(without_image, "sample", "without an image: left out.");
    note(without_class, "sample",
         "without a class: beside the class folders, where loaders do not look.");
    note(unusual, "file",
         "of a kind that torchvision passes over, unless it is given is_valid_file.");
    note(empty, "class folder",
         "without a sample, so that class numbers are those of the whole set: torchvision needs "
         "allow_empty=True.");
    if (!classes->are_labels_places) {
      notes.push_back(fmt::format(
          "The labels are not 0, 1, 2 and so on, so a loader numbers the classes otherwise, in the "
          "same order. A mount's folders/{}/{} gives the labels themselves.",
          scope_.column(image_).name, scope_.column(class_).name));
    }
    std::vector<size_t> held = {image_, class_};
    for (const auto column : {name_column_of(scope_, image_), shown_column(scope_, "split"),
                              shown_column(scope_, kClassNameColumn)}) {
      if (column) held.push_back(*column);
    }
    std::ranges::move(columns_not_held(scope_, held), std::back_inserter(notes));
    return notes;
  }

 private:
  static bool is_taken_by_torchvision(std::string_view extension) {
    constexpr auto kTaken = std::to_array<std::string_view>(
        {".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp"});
    return std::ranges::count(kTaken, lower_case(extension)) > 0;
  }

  std::shared_ptr<const ClassFolders> folders() const {
    return scope_.catalog().cached<ClassFolders>(fmt::format("class folders {}", class_), [&] {
      return scope_.column(class_).is_integer() ? folders_of_labels(scope_, class_)
                                                : folders_of_texts(*scope_.catalog().field(class_));
    });
  }

  // A bucket for each class, and a last one for the samples that have none.
  std::shared_ptr<const Partition> partition(const Scope& part) const {
    return part.view->cached<Partition>("classes", [&] {
      const auto members = part.view->selection();
      const auto field = part.catalog().field_of(class_, *members);
      const auto classes = folders();
      const auto count = static_cast<uint32_t>(classes->names.size());
      return Partition(*members, count + 1, [&](uint32_t sample) {
        const uint32_t code = field->code(sample);
        return code < classes->folder_of_code.size()
                   ? std::min(classes->folder_of_code[code], count)
                   : count;
      });
    });
  }

  bool has_classes(const Scope& part) const {
    return partition(part)->positions(folders()->names.size()).size() <
           part.view->selection()->size();
  }

  void add_images(const Scope& part, uint32_t bucket, ToolFolder& folder) const {
    const Scope own = part_in(
        part, "class", [*this, part] { return partition(part); }, bucket);
    folder.add_samples({own, FileNames{own, image_}, {{.column = image_}}});
  }

  void fill_split(const Scope& part, ToolFolder& folder) const {
    const auto classes = folders();
    const auto count = static_cast<uint32_t>(classes->names.size());
    const bool is_labelled = has_classes(part);
    for (uint32_t place = 0; is_labelled && place < count; ++place) {
      folder.add_folder(classes->names[place],
                        [*this, part, place](ToolFolder& own) { add_images(part, place, own); });
    }
    add_images(part, count, folder);
  }

  Scope scope_;
  size_t image_;
  size_t class_;
};

std::string image_folder_lacks(const Scope& scope) {
  if (!class_column_of(scope)) return "a column `label` or `class_name`, or the step @label=COLUMN";
  return media_column(scope, MediaKind::kImage) ? "" : "a column of images";
}

}  // namespace

const ToolLayout kImageFolderLayout = {
    "imagefolder",
    "The images as <split>/<class>/<file>, for torchvision's ImageFolder, timm, Keras and Hugging\n"
    "Face's datasets. The folders sort in the order of the labels.",
    image_folder_lacks,
    [](const Scope& scope, const std::string& place, ToolFolder& top) {
      ImageFolders(scope).fill(place, top);
    },
    [](const Scope& scope) { return ImageFolders(scope).left_out(); }};

}  // namespace shardfs
