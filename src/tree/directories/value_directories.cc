// by/ and folders/, which both have a directory for each value of a field.

#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"
#include "dataset/schema.h"
#include "tree/directories/directories.h"
#include "tree/directories/names.h"
#include "tree/directories/side_directory.h"
#include "tree/edits/edited_tree.h"

namespace shardfs {
namespace {

// Names a field's values. Classes are named so that a loader, which sorts names as text and counts
// them, arrives at the stored labels.
class ValueNames {
 public:
  ValueNames(const Catalog& catalog, size_t column, bool are_classes)
      : type_(catalog.column(column).type) {
    if (!are_classes) return;
    const Column& described = catalog.column(column);
    if (described.name == "class_name" && type_ == Type::kString) unlabelled_ = std::string();
    if (!described.is_integer()) return;
    const auto field = catalog.field(column);
    const uint32_t count = field->value_count();
    const auto integer = [&](uint32_t code) {
      return count == 0 ? 0 : std::get<int64_t>(field->value(code));
    };
    width_ = std::to_string(std::max<int64_t>(integer(count - 1), 0)).size();
    // Among other negative numbers, -1 is a value like them.
    if (described.name == "label" || integer(0) >= -1) unlabelled_ = int64_t{-1};
  }

  // Empty for what is no class.
  std::optional<std::string> name(const ValueView& value) const {
    if (unlabelled_ && view_of(*unlabelled_) == value) return std::nullopt;
    return padded(value_name(type_, value));
  }

  std::string padded(std::string text) const {
    if (text.size() < width_ && is_digits(text)) text.insert(0, width_ - text.size(), '0');
    return text;
  }

  std::string unpadded(std::string_view text) const {
    const auto number = width_ > 0 ? parse_integer(text) : std::nullopt;
    return number ? std::to_string(*number) : std::string(text);
  }

 private:
  Type type_;
  size_t width_ = 0;  // Only integers have one. Pending edits leave it alone.
  std::optional<Value> unlabelled_;
};

// The stored values come in order, and then those that only pending edits have. by/<field> has the
// values of the view's samples. folders/<content>/<field> has all of the set's classes, whatever
// the view holds, and in them the files of the column `content`.
class FieldListing final : public Directory {
 public:
  FieldListing(const Scope& scope, size_t field, std::optional<size_t> content)
      : Directory(scope),
        field_(field),
        content_(content),
        path_(join_path(content ? "folders/" + scope.column(*content).name : "by",
                        scope.column(field).name)) {}

  Child find(Cursor& cursor, std::string_view name) const override {
    const ValueNames names = naming();
    if (const auto label = parse_integer(name); label && *label >= 0 && *label < labels_to_fill() &&
                                                !scope().catalog().field(field_)->find(*label)) {
      if (names.name(*label) != name) return {};
      return open(scope(), {std::string(name), *label, std::nullopt});
    }
    const std::string plain = names.unpadded(name);
    NamedValue choice{std::string(name), {}, find_value(scope().catalog(), field_, plain)};
    if (choice.code) {
      choice.value = copy_of(scope().catalog().field(field_)->value(*choice.code));
    } else {
      const auto* edited = scope().overlay() != nullptr
                               ? scope().overlay()->values_of(scope().catalog(), field_).find(plain)
                               : nullptr;
      if (edited == nullptr) {
        scope().catalog().field_of(field_, *view().selection());  // A damaged row may have had it.
        return {};
      }
      choice.value = edited->value;
    }
    if (names.name(view_of(choice.value)) != name || !is_shown(cursor, choice)) return {};
    return open(scope(), choice);
  }

  // A new class can widen the padding, while a loader goes on using the paths that it listed.
  Child find_again(Cursor& cursor, std::string_view name) const override {
    return find(cursor, naming().padded(std::string(name)));
  }

  void list(Cursor& cursor, uint64_t from, const Emit& emit) const override {
    const ValueNames names = naming();
    if (const uint64_t labels = labels_to_fill()) {
      for (uint64_t label = from; label < labels; ++label) {
        if (!emit(names.padded(std::to_string(label)), NodeKind::kDirectory, label + 1)) return;
      }
      return;
    }
    const auto stored = scope().catalog().field_of(field_, *view().selection());
    const auto partition = has_all_values() ? nullptr : view().partition(field_);
    const EditedValues* edited = scope().overlay() != nullptr
                                     ? &scope().overlay()->values_of(scope().catalog(), field_)
                                     : nullptr;
    const auto offer = [&](const ValueView& value, std::optional<uint32_t> code, uint64_t at) {
      const auto name = names.name(value);
      if (!name || (edited != nullptr && !is_shown(cursor, {*name, copy_of(value), code})))
        return true;
      return emit(*name, NodeKind::kDirectory, at + 1);
    };
    const uint64_t count = stored->value_count();
    for (uint64_t code = from; code < count; ++code) {
      if (partition && partition->positions(code).empty() &&
          (edited == nullptr ||
           edited->find(value_name(stored->type(), stored->value(code))) == nullptr)) {
        continue;
      }
      if (!offer(stored->value(code), code, code)) return;
    }
    for (uint64_t at = std::max(from, count);
         edited != nullptr && at - count < edited->entries.size(); ++at) {
      const ValueView value = view_of(edited->entries[at - count].value);
      if (!stored->find(value) && !offer(value, std::nullopt, at)) return;
    }
  }

  Place place() const override { return {Place::kValues}; }

  DirectoryPtr make_directory(EditedTree& overlay, std::string_view name) const override {
    const Column& column = scope().column(field_);
    if (scope().catalog().is_computed(field_))
      fail(EPERM, "{}: {} follows from the files, and cannot be set", path_, column.name);
    const ValueNames names = naming();
    const auto value = named_value(column, names.unpadded(name));
    const auto proper = value ? names.name(view_of(*value)) : std::nullopt;
    if (!value || proper != name) {
      refuse("{}: {} is not the name of a value of {}{}", path_, quote(name), describe(column),
             proper ? "; write it as " + *proper : "");
    }
    in_context(path_, [&] { validate_value({column.name, column.type}, *value); });
    overlay.add_value(scope().catalog(), field_, view_of(*value));
    return open(scope(), {std::string(name), *value,
                          scope().catalog().field(field_)->find(view_of(*value))});
  }

 private:
  struct NamedValue {
    std::string name;
    Value value;
    std::optional<uint32_t> code;  // Empty if no stored sample has it.
  };

  ValueNames naming() const { return {scope().catalog(), field_, content_.has_value()}; }

  DirectoryPtr open(const Scope& in, const NamedValue& choice) const {
    const auto stored = [column = field_,
                         code = choice.code](const View& own) -> std::shared_ptr<const Members> {
      if (code) return own.members_with(column, *code);
      return std::make_shared<Selection>();
    };
    const auto passes = [wanted = choice.value](const ValueView& value) {
      return same_value(copy_of(value), wanted);
    };
    Subset subset{stored,
                  {content_ ? Place::kClass : Place::kValue,
                   join_path(join_path(in.view->path(), path_), choice.name),
                   field_,
                   choice.value,
                   {},
                   content_.value_or(0)},
                  ValueTest{field_, passes}};
    const DirectoryPtr listing = member_listing(in, std::move(subset), content_);
    return content_ ? with_side_files(listing) : listing;
  }

  // Then no one need sort the samples to learn which values are there.
  bool has_all_values() const { return content_ || view().origin().get() == &view(); }

  bool is_shown(Cursor& cursor, const NamedValue& choice) const {
    const EditedTree* overlay = scope().overlay();
    if (overlay == nullptr || overlay->generation() == 0)
      return choice.code &&
             (has_all_values() || view().members_with(field_, *choice.code)->size() > 0);
    const DirectoryPtr own = open(scope(), choice);
    if (!content_) return overlay->shows(cursor, *own);
    return overlay->is_kept(own->place().path) ||
           overlay->shows(cursor, *open({scope().snapshot, view().origin()}, choice));
  }

  // A label that no sample has gets an empty folder, or a loader would shift those after it. This
  // is the number of folders then, and otherwise 0. On an edit mount, the user makes the folders.
  int64_t labels_to_fill() const {
    constexpr int64_t kMostLabels = 1 << 16;
    const Column& column = scope().column(field_);
    if (!content_ || column.name != "label" || !column.is_integer() || scope().overlay() != nullptr)
      return 0;
    const auto labels = scope().catalog().field(field_);
    if (labels->value_count() == 0) return 0;
    const auto least = std::get<int64_t>(labels->value(0));
    const auto most = std::get<int64_t>(labels->value(labels->value_count() - 1));
    return least >= -1 && most < kMostLabels ? most + 1 : 0;
  }

  size_t field_;
  std::optional<size_t> content_;
  std::string path_;  // It leads here from the view.
};

DirectoryPtr field_listing(const Scope& scope, ColumnTest is_listed,
                           std::optional<size_t> content) {
  return column_listing(scope, is_listed, [content](const Scope& in, size_t field) -> DirectoryPtr {
    if (!is_single_valued(in.column(field))) return nullptr;
    return std::make_shared<FieldListing>(in, field, content);
  });
}

bool is_content(const Scope& scope, size_t column) {
  return scope.column(column).type == Type::kBytes && scope.view->has_column(column);
}

// File names are no classes, and would give even the smallest view a folder for every sample of
// the set.
bool is_class_field(const Scope& scope, size_t column) {
  return is_index_field(scope, column) &&
         std::ranges::count(scope.snapshot->file_columns, column, &FileColumns::name) == 0 &&
         scope.column(column).name != "file_name";
}

}  // namespace

Child by_directory(const Scope& scope) { return field_listing(scope, is_index_field, {}); }

Child folders_directory(const Scope& scope) {
  return column_listing(scope, is_content, [](const Scope& in, size_t content) {
    return is_content(in, content) ? field_listing(in, is_class_field, content) : nullptr;
  });
}

}  // namespace shardfs
