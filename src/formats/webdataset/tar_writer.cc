#include "formats/webdataset/tar_writer.h"

#include <algorithm>
#include <bit>
#include <ctime>
#include <functional>
#include <mutex>
#include <utility>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"
#include "dataset/column_names.h"
#include "dataset/npy.h"
#include "dataset/schema.h"
#include "dataset/value.h"
#include "formats/common/foreign_schema.h"
#include "formats/own/output_features.h"
#include "formats/webdataset/members.h"
#include "formats/webdataset/tar_header.h"
#include "formats/webdataset/webdataset.h"

namespace shardfs {
namespace {

// Whether `webdataset` gives it back as it is, and `tar x` makes a harmless file of it.
bool is_usable_key(std::string_view key) {
  constexpr size_t kLongestPart = 160;
  return is_plain_relative(key) && !key.starts_with("__") && key.size() < 1024 &&
         base_name(key).find('.') == std::string_view::npos &&
         std::ranges::none_of(key, is_control) &&
         std::ranges::all_of(split(key, '/'),
                             [](auto part) { return part.size() <= kLongestPart; });
}

bool is_usable_extension(std::string_view extension, size_t longest) {
  return !extension.empty() && extension.size() <= longest &&
         std::ranges::all_of(extension, [](char c) { return is_name_character(c) || c == '.'; });
}

std::string_view text_in(Cells row, std::optional<size_t> column) {
  const std::optional<ValueView> cell = column ? row[*column] : std::nullopt;
  const auto* text = cell ? std::get_if<std::string_view>(&*cell) : nullptr;
  return text != nullptr ? *text : "";
}

class TarFileSink final : public TarMemberSink {
 public:
  TarFileSink(ByteSink& file, std::string recorded_schema)
      : file_(file), unwritten_schema_(std::move(recorded_schema)) {}

  void add(std::string_view name, std::string_view head, std::string_view rest) override {
    const uint64_t size = head.size() + rest.size();
    TarHeader{name, size, now_, std::exchange(unwritten_schema_, ""), take_note()}.append_to(
        unwritten_);
    file_.write(unwritten_ += head);
    file_.write(rest);
    unwritten_.assign(tar_padding(size), '\0');
  }

  void finish() override {
    if (!unwritten_schema_.empty()) add(kSchemaFolder, "", "");
    file_.write(unwritten_.append(kTarEndSize, '\0'));
  }

 private:
  ByteSink& file_;
  std::string unwritten_schema_;
  std::string unwritten_;
  time_t now_ = ::time(nullptr);
};

class TarWriter final : public ShardWriter {
 public:
  TarWriter(const OutputPlan& plan, std::unique_ptr<TarMemberSink> output)
      : plan_(plan),
        members_(plan.schema),
        output_(std::move(output)),
        keys_(plan.keys ? plan.keys : std::make_shared<TakenKeys>()),
        implied_(plan.schema.columns.size()) {
    const std::vector<std::optional<ValueView>> no_values(columns().size());
    for (size_t column = 0; column < columns().size(); ++column) {
      const bool is_bytes = columns()[column].type == Type::kBytes;
      usual_extensions_.push_back(is_bytes ? extension_for(column, no_values) : "");
      has_scalars_ |= is_always_stated(column);
    }
    take_earlier_keys();
  }

  void add(uint64_t position, Cells row) override {
    row = row.first(columns().size());
    const std::string key = choose_key(position, row);
    std::ranges::fill(implied_, std::nullopt);
    members_.imply(members_.key_column(), {"", kTarText, key}, note_implied_);
    planned_.clear();
    for (size_t column = 0; column < row.size(); ++column) {
      const bool is_label = column == members_.class_column() && !is_noted(column);
      if (row[column] && (columns()[column].is_blob() || is_label)) plan_member(key, column, row);
    }
    std::string note = scalars_json(row, true);
    std::string json = scalars_json(row, false);
    const bool has_member = !planned_.empty();
    if (!note.empty() && (!has_member || note.size() > kLargestTarNote))
      json += (json.empty() ? "" : ",") + std::exchange(note, "");
    json = "{" + json + "}";
    for (const PlannedMember& member : planned_) write_member(member, std::exchange(note, ""), row);
    if (json.size() > kMaxScalarsMember)
      refuse("its strings are past the limit of {} for a tar", size_text(kMaxScalarsMember));
    // Loaders expect all samples to have the same members.
    has_scalars_ |= json != "{}";
    if (has_scalars_ || !has_member)
      output_->add(key + "." + std::string(members_.scalars_extension()), json, "");
  }

  std::vector<std::string> finish() override {
    output_->finish();
    if (!has_numbered_key_) return {};
    return {"where file_name is repeated or cannot be a key, the key is the sample's position"};
  }

  // `datasets` tells all but the classes from the members by itself.
  Json features() const override {
    const auto label = members_.class_column();
    if (!label || plan_.classes_of(columns()[*label].name) == nullptr || has_other_extensions_ ||
        is_noted(*label))
      return {};
    Json all = Json::array();
    Json scalars = Json::array();
    for (size_t i = 0; i < columns().size(); ++i) {
      const Column& column = columns()[i];
      if (i == *label) {
        all.push_back(listed_column("cls", column, plan_));
      } else if (!column.is_blob()) {
        scalars.push_back(listed_column(column.name, column, plan_));
      } else if (column.is_array()) {
        all.push_back(listed_column(members_.stem(i) + ".npy", column, plan_));
      } else if (const std::string kind(extension_of("key." + usual_extensions_[i]));
                 !feature_for_extension(kind).empty()) {
        all.push_back(
            listed_feature(usual_extensions_[i], lower_case(feature_for_extension(kind))));
      } else if (kind == ".txt" || kind == ".bin") {
        all.push_back(listed_feature(usual_extensions_[i], kind == ".txt" ? "string" : "binary"));
      } else {
        return {};
      }
    }
    if (!scalars.empty() && (has_scalars_ || plan_.first_position > 0))
      all.push_back({{"name", members_.scalars_extension()}, {"struct", std::move(scalars)}});
    for (const char* name : {"__key__", "__url__"}) all.push_back(listed_feature(name, "string"));
    return all;
  }

 private:
  struct PlannedMember {
    size_t column = 0;
    std::string name;
  };

  const std::vector<Column>& columns() const { return plan_.schema.columns; }

  // Whether a value that the members do not imply goes into a note, as its tar had no member for
  // it.
  bool is_noted(size_t column) const {
    const ColumnSource& source = plan_.sources[column];
    return source.is_unwritten && !source.is_edited &&
           (!source.json_key || members_.is_told_by_member(column));
  }

  // Whether no member can imply the column's values.
  bool is_always_stated(size_t column) const {
    const Column& own = columns()[column];
    return !own.is_blob() && !own.name.ends_with("file_name") && !is_noted(column) &&
           column != members_.class_column() && !members_.is_told_by_member(column);
  }

  static std::string_view key_for_name(std::string_view name) {
    return without_extension(name.starts_with("./") ? name.substr(2) : name);
  }

  void take_earlier_keys() {
    const std::lock_guard lock(keys_->mutex);
    const Dataset* earlier = std::exchange(keys_->earlier, nullptr);
    const auto column = earlier ? find_string_column(earlier->schema(), "file_name") : std::nullopt;
    if (!column) return;
    earlier->scan(*column, [&](uint64_t /*sample*/, const ValueView& name) {
      keys_->hashes.insert(
          std::hash<std::string_view>()(key_for_name(std::get<std::string_view>(name))));
    });
  }

  // False if another sample may have it.
  bool take_key(std::string_view key) {
    const std::lock_guard lock(keys_->mutex);
    return keys_->hashes.insert(std::hash<std::string_view>()(key)).second;
  }

  // Whether a sample of an earlier commit may have got it for its position.
  bool is_earlier_position(std::string_view key) const {
    const std::string_view digits = key.substr(0, key.find_last_not_of('_') + 1);
    const auto position = parse_integer<uint64_t>(digits);
    return position && *position < plan_.first_position &&
           fmt::format("{:08}", *position) == digits;
  }

  std::string choose_key(uint64_t position, Cells row) {
    const std::string_view name = text_in(row, members_.key_column());
    std::string key(key_for_name(name));
    // The key of a tar stays as it is, if `tar x` keeps it within the folder.
    const bool is_own =
        members_.key_column() && plan_.sources[*members_.key_column()].is_from_members &&
        !plan_.sources[*members_.key_column()].is_edited && MemberName(name).key == name &&
        is_plain_relative(name.substr(name.starts_with("./") ? 2 : 0)) && !name.starts_with("__");
    if ((is_own || is_usable_key(key)) && !is_earlier_position(key) && take_key(key))
      return is_own ? std::string(name) : key;
    has_numbered_key_ |= !name.empty();
    key = fmt::format("{:08}", position);
    // With no names about, positions cannot clash, and need not be remembered.
    while (members_.key_column() && !take_key(key)) key += '_';
    return key;
  }

  void plan_member(const std::string& key, size_t column, Cells row) {
    const Column& described = columns()[column];
    if (described.is_array())
      return planned_.push_back({column, fmt::format("{}.{}.npy", key, members_.stem(column))});
    const std::string ending = described.is_blob() ? ending_for(key, column, row) : ".cls";
    has_other_extensions_ |= described.is_blob() && ending != "." + usual_extensions_[column];
    planned_.push_back({column, key + ending});
    members_.imply(members_.name_column(column), {"", kTarText, planned_.back().name},
                   note_implied_);
    const std::string_view contents = contents_of(column, row);
    if (!output_->is_unread(column) && members_.has_telling_contents(column, contents.size()))
      members_.imply_by_contents(column, contents, note_implied_);
  }

  // Valid until the next call.
  std::string_view contents_of(size_t column, Cells row) {
    if (columns()[column].is_blob()) return text_in(row, column);
    return label_text_ = value_text(columns()[column].type, row[column].value());
  }

  void write_member(const PlannedMember& member, std::string note, Cells row) {
    const Column& described = columns()[member.column];
    if (members_.column_of(MemberName(member.name).extension) != member.column)
      note += fmt::format(R"({}"":"{}")", note.empty() ? "" : ",", described.name);
    if (!note.empty()) output_->note_next("{" + note + "}");
    if (output_->is_unread(member.column)) return output_->add_unread(member.name, member.column);
    const std::string_view contents = contents_of(member.column, row);
    output_->add(member.name, described.is_array() ? npy_header(described, contents.size()) : "",
                 contents);
  }

  // What follows the key: the same as in the member's own tar, or else a dot and an extension.
  std::string ending_for(const std::string& key, size_t column, Cells row) const {
    const std::string_view name = text_in(row, members_.name_column(column));
    const std::string_view old_key = MemberName(name).key;
    const std::string own(name.substr(old_key.size()));
    const auto is_taken = [&](const PlannedMember& other) {
      return equal_ignoring_case(other.name, key + own);
    };
    const bool keeps_own = plan_.sources[column].is_from_members && !name.empty() &&
                           old_key == text_in(row, members_.key_column()) &&
                           std::ranges::none_of(own, is_control) &&
                           std::ranges::none_of(planned_, is_taken);
    return keeps_own ? own : "." + extension_for(column, row);
  }

  // The most usual one that a reader takes for this column: seg.png, jpg, mask.png, data.bin.
  std::string extension_for(size_t column, Cells row) const {
    const auto means_column = [&](std::string_view extension) {
      return members_.column_of(lower_case(extension)) == column;
    };
    const std::string& stem = members_.stem(column);
    std::string_view name = text_in(row, members_.name_column(column));
    const std::string_view own = base_name(name).substr(base_name(MemberName(name).key).size());
    if (own.size() > 1 && is_usable_extension(own, 80) && lower_case(mend_name(own)) == stem &&
        means_column(own.substr(1))) {
      return std::string(own.substr(1));
    }
    const bool is_only = members_.is_only_bytes_column(column);
    if (name.empty() && is_only) name = text_in(row, members_.key_column());
    std::string kind = column < plan_.extensions.size() ? plan_.extensions[column] : "";
    if (kind.empty() || kind == ".bin") kind = lower_case(extension_of(name));
    kind = kind.size() > 1 && is_usable_extension(kind, 10) ? kind.substr(1) : "bin";
    if ((is_only || kind == stem) && means_column(kind)) return kind;
    const std::string both = stem + "." + kind;
    return means_column(both) ? both : stem;
  }

  // The inside of an object with the values for the note, or with the others.
  std::string scalars_json(Cells row, bool is_for_note) const {
    std::string json;
    for (size_t column = 0; column < row.size(); ++column) {
      const std::optional<ValueView>& cell = row[column];
      const std::optional<Value>& implied = implied_[column];
      if (columns()[column].is_blob() || is_noted(column) != is_for_note || (!cell && !implied))
        continue;
      if (cell && implied && is_same_scalar(*cell, view_of(*implied))) continue;
      json.append(json.empty() ? "\"" : ",\"").append(columns()[column].name).append("\":");
      if (cell) {
        append_json_value(json, columns()[column].type, *cell);
      } else {
        json += "null";
      }
    }
    return json;
  }

  // Tells -0.0 from 0.0.
  static bool is_same_scalar(const ValueView& a, const ValueView& b) {
    if (!std::holds_alternative<double>(a)) return a == b;
    return std::bit_cast<uint64_t>(as_double(a)) == std::bit_cast<uint64_t>(as_double(b));
  }

  const OutputPlan& plan_;
  RecordedMembers members_;
  std::unique_ptr<TarMemberSink> output_;
  std::shared_ptr<TakenKeys> keys_;
  std::string label_text_;
  std::vector<PlannedMember> planned_;         // Of the current sample.
  std::vector<std::string> usual_extensions_;  // By bytes column.
  bool has_other_extensions_ = false;
  bool has_numbered_key_ = false;
  bool has_scalars_ = false;
  std::vector<std::optional<Value>> implied_;  // What a reader has before it reads the scalars.
  const RecordedMembers::Implied note_implied_ = [this](size_t column, const MemberScalar& scalar) {
    const auto value = scalar_as(columns()[column].type, scalar.tag, scalar.text);
    implied_[column] = value ? std::optional(copy_of(*value)) : std::nullopt;
  };
};

}  // namespace

std::unique_ptr<ShardWriter> make_tar_writer(const OutputPlan& plan, ByteSink& file) {
  return make_member_writer(plan,
                            std::make_unique<TarFileSink>(file, recorded_schema_text(plan.schema)));
}

std::unique_ptr<ShardWriter> make_member_writer(const OutputPlan& plan,
                                                std::unique_ptr<TarMemberSink> members) {
  return std::make_unique<TarWriter>(plan, std::move(members));
}

}  // namespace shardfs
