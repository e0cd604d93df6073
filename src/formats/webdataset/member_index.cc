#include "formats/webdataset/member_index.h"

#include <utility>

#include "base/bytes.h"
#include "base/files/path.h"
#include "base/text.h"
#include "dataset/npy.h"

namespace shardfs {
namespace {

uint32_t traits_of_scalar(const MemberScalar& scalar) {
  constexpr int64_t kExact = int64_t{1} << 53;
  if (scalar.tag == kTarAbsent) return 0;
  if (scalar.tag == kTarNested) return kHadNested;
  if (scalar.tag == kTarBoolean) return kHadInteger;
  if (scalar.tag == kTarText) return kHadText;
  if (const auto integer = parse_integer(scalar.text)) {
    return kHadInteger | (std::in_range<int32_t>(*integer) ? 0 : kHadOverInt32) |
           (*integer >= -kExact && *integer <= kExact ? 0 : kHadOverFloat64);
  }
  const bool is_whole = scalar.text.find_first_not_of("-0123456789") == std::string_view::npos;
  return !is_whole && parse_double(scalar.text) ? kHadFraction : kHadText;
}

SampleEntry entry_of_member(uint32_t field, const TarMember& member) {
  return {field, kTarMember, member.data_runs, member.place, member.size};
}

// A field of a JSON member, or a scalar that comes from no member's contents.
SampleEntry entry_of_scalar(uint32_t field, const MemberScalar& scalar,
                            const TarMember* json = nullptr) {
  if (scalar.tag == kTarAbsent || scalar.tag == kTarNested) return {field};
  if (json != nullptr && scalar.tag == kTarText && scalar.text.size() > kMaxEntryText)
    return {field, kTarLongText, scalar.name, json->place};
  return {field, scalar.tag, scalar.text};
}

// As 12.jpg is, and mp3 or seg.mp3 is not.
bool is_numbered(std::string_view extension) {
  return extension.find('.', extension.find_first_of("0123456789")) != std::string_view::npos;
}

class PlainMemberIndex final : public MemberIndex {
 public:
  explicit PlainMemberIndex(ShardScan& scan) : MemberIndex(scan) {}

  void add_key(std::string_view key, std::string& entries) override {
    const uint32_t field = scan_.field_number(kKeyField);
    scan_.field(field).observe(++keys_);
    append_entry(entries, {field, kTarText, key});
    auto& classes = scan_.summary().classes;
    const std::string_view folder = class_of_key(key);
    if (!folder.empty() && classes.size() <= kMaxClassFolders && !classes.contains(folder))
      classes.emplace(folder);
  }

  void add_member(const TarMember& member, const std::string& extension,
                  MemberEntries& entries) override {
    auto known = extensions_.find(extension);
    if (known == extensions_.end()) {
      if (extensions_.size() == kMaxExtensions) {
        refuse(
            "past the limit of {} extensions, at {}: an extension starts at a name's first dot. "
            "Unpack it, and use `shardfs pack`",
            kMaxExtensions, quote(member.name));
      }
      const uint32_t field = scan_.field_number(kMemberField + extension);
      const uint32_t name_field = scan_.field_number(kMemberNameField + extension);
      known = extensions_.try_emplace(extension, field, name_field).first;
    }
    entries.slot = known->second.first;
    if (is_numbered(extension)) {
      if (numbered_name_.empty()) numbered_name_ = member.name;
      const size_t key_size = member.name.size() - extension.size() - 1;
      scan_.field(entries.slot)
          .observe(std::hash<std::string_view>()({member.name.data(), key_size}));
    }
    append_entry(entries.stated, entry_of_member(entries.slot, member));
    append_entry(entries.stated, {known->second.second, kTarText, member.name});
    if (extension == "cls") add_class(member, entries.stated);
    if (extension == "json") add_json(member, entries.stated);
    if (extension.empty()) {
      scan_.note("members with no extension are samples of their own, in the column data",
                 quote(member.name));
    }
  }

  void finish() override {
    if (has_names_for_extensions(scan_.summary().fields))
      scan_.field_number(kDottedNameField + numbered_name_);
  }

 private:
  void add_class(const TarMember& member, std::string& entries) {
    const MemberScalar number = class_number(start_of(member, kMaxClassMember + 1));
    if (number.tag == kTarAbsent)
      return scan_.note(".cls members that hold no whole number give no label", quote(member.name));
    const uint32_t field = scan_.field_number(kClassField);
    scan_.field(field).traits |= traits_of_scalar(number);
    append_entry(entries, entry_of_scalar(field, number));
  }

  void add_json(const TarMember& member, std::string& entries) {
    if (member.size > kMaxJsonMember) {
      return scan_.note(
          fmt::format(".json members over {} give no json_ values", size_text(kMaxJsonMember)),
          quote(member.name));
    }
    if (!json_.parse(start_of(member)))
      return scan_.note(".json members that are not JSON give no json_ values", quote(member.name));
    for (const MemberScalar& scalar : json_.all()) {
      field_name_.assign(1, kJsonField).append(scalar.name);
      if (!scan_.has_field(field_name_) && ++json_fields_ > kMaxJsonColumns) {
        scan_.note(fmt::format("JSON fields past a shard's first {} give no json_ values",
                               kMaxJsonColumns),
                   quote(scalar.name));
        continue;
      }
      const uint32_t field = scan_.field_number(field_name_);
      scan_.field(field).traits |= traits_of_scalar(scalar);
      append_entry(entries, entry_of_scalar(field, scalar, &member));
    }
  }

  std::map<std::string, std::pair<uint32_t, uint32_t>> extensions_;  // Its field and its name's.
  std::string field_name_;
  size_t json_fields_ = 0;
  uint64_t keys_ = 0;
  std::string numbered_name_;  // Of the first member with a numbered extension.
};

// Fields have the numbers of their columns.
class RecordedMemberIndex final : public MemberIndex {
 public:
  RecordedMemberIndex(ShardScan& scan, Schema schema)
      : MemberIndex(scan), members_(std::move(schema)) {}

  void add_key(std::string_view key, std::string& entries) override {
    members_.imply(members_.key_column(), {"", kTarText, key}, appender(entries));
  }

  void add_member(const TarMember& member, const std::string& extension,
                  MemberEntries& entries) override {
    require_fit(member.data_runs.empty());
    auto found = add_note(member, entries);
    if (!found && extension == members_.scalars_extension()) return add_scalars(member, entries);
    if (!found) found = members_.column_of(extension);
    if (!found) throw ShardScan::Misfit();
    const Column& column = members_.schema().columns[*found];
    entries.slot = *found;
    members_.imply(members_.name_column(*found), {"", kTarText, member.name},
                   appender(entries.implied));
    if (members_.has_telling_contents(*found, member.size)) {
      members_.imply_by_contents(*found, start_of(member), appender(entries.implied, &member));
    }
    if (column.is_array()) {
      append_entry(entries.stated, array_entry(entries.slot, column, member));
    } else if (column.is_blob()) {
      append_entry(entries.stated, entry_of_member(entries.slot, member));
    } else {
      const MemberScalar label = class_number(start_of(member, kMaxClassMember + 1));
      require_fit(scalar_as(column.type, label.tag, label.text).has_value());
    }
  }

 private:
  static void require_fit(bool fits) {
    if (!fits) throw ShardScan::Misfit();
  }

  static RecordedMembers::Implied appender(std::string& entries, const TarMember* json = nullptr) {
    return [&entries, json](size_t column, const MemberScalar& scalar) {
      append_entry(entries, entry_of_scalar(column, scalar, json));
    };
  }

  void add_scalars(const TarMember& member, MemberEntries& entries) {
    entries.slot = UINT32_MAX;
    require_fit(member.size <= kMaxScalarsMember && json_.parse(start_of(member)));
    for (const MemberScalar& scalar : json_.all()) state(scalar, &member, entries);
  }

  // Returns the member's column, if the note has that.
  std::optional<size_t> add_note(const TarMember& member, MemberEntries& entries) {
    std::optional<size_t> own;
    if (member.note.empty()) return own;
    require_fit(json_.parse(member.note));
    for (const MemberScalar& scalar : json_.all()) {
      if (!scalar.name.empty()) {
        scan_.field(state(scalar, nullptr, entries)).traits |= kWasNoted;
        continue;
      }
      own = members_.schema().find(scalar.text);
      require_fit(own && members_.schema().columns[*own].type == Type::kBytes);
    }
    return own;
  }

  // Returns the column.
  size_t state(const MemberScalar& scalar, const TarMember* json, MemberEntries& entries) {
    const auto column = members_.scalar_column(scalar.name);
    if (!column) throw ShardScan::Misfit();
    require_fit(scalar.tag == kTarAbsent ||
                scalar_as(members_.schema().columns[*column].type, scalar.tag, scalar.text));
    append_entry(entries.stated, entry_of_scalar(*column, scalar, json));
    return *column;
  }

  // The elements of an .npy file that is just as we would write it.
  SampleEntry array_entry(uint32_t field, const Column& column, const TarMember& member) {
    constexpr size_t kPrefix = 10;  // It ends with the length of the header's rest.
    const std::string_view start = start_of(member, 1024);
    require_fit(start.size() >= kPrefix);
    const size_t header = kPrefix + load_little<uint16_t>(&start[kPrefix - 2]);
    require_fit(header <= start.size());
    const uint64_t size = member.size - header;
    try {
      require_fit(start.starts_with(npy_header(column, size)));
    } catch (const Error&) {
      throw ShardScan::Misfit();
    }
    return {field, kTarMember, "", {member.place.offset + header, size}, size};
  }

  RecordedMembers members_;
};

}  // namespace

std::string_view class_of_key(std::string_view key) {
  const std::string_view folder = base_name(parent_of(key));
  return folder == "." || folder == ".." ? "" : folder;
}

bool has_names_for_extensions(const std::vector<StreamField>& fields) {
  constexpr uint64_t kFew = 4;
  constexpr uint64_t kMostForEachKey = 20;
  uint64_t keys = 2;
  uint64_t extensions = 0;
  uint64_t numbered = 0;
  uint64_t of_one_key = 0;
  for (const StreamField& field : fields) {
    if (field.name == kKeyField) keys = std::max(keys, field.most);
    if (field.name[0] != kMemberField) continue;
    ++extensions;
    if (is_numbered(field.name)) ++numbered;
    if (field.least == field.most) ++of_one_key;
  }
  return (of_one_key > kFew && 2 * of_one_key > extensions) || numbered > kMostForEachKey * keys;
}

std::unique_ptr<MemberIndex> MemberIndex::make(ShardScan& scan, std::optional<Schema> recorded) {
  if (recorded) return std::make_unique<RecordedMemberIndex>(scan, std::move(*recorded));
  return std::make_unique<PlainMemberIndex>(scan);
}

}  // namespace shardfs
