#include "ingest/layouts/coco_file.h"

#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <variant>

#include "base/fail.h"
#include "base/json.h"
#include "base/json_parts.h"
#include "base/text.h"

namespace shardfs {
namespace {

// A file's bytes for RapidJSON, which takes a NUL for the end.
class JsonChunks {
 public:
  explicit JsonChunks(const ByteSource& file) : file_(file) {}

  std::string_view next() {
    constexpr size_t kChunk = 256 << 10;
    offset_ += chunk_.size();
    lines_ += newlines_before(chunk_.size());
    chunk_.resize(kChunk);
    chunk_.resize(file_.read_some(offset_, chunk_));
    return chunk_.empty() ? std::string_view("\0", 1) : offset_ == 0 ? without_bom(chunk_) : chunk_;
  }

  uint64_t offset_of(const char* at) const {
    return offset_ + (chunk_.empty() ? 0 : at - chunk_.data());
  }
  uint64_t line_of(const char* at) const {
    return 1 + lines_ + newlines_before(offset_of(at) - offset_);
  }

 private:
  uint64_t newlines_before(size_t end) const {
    uint64_t count = 0;
    for (size_t at = chunk_.find('\n'); at < end; at = chunk_.find('\n', at + 1)) ++count;
    return count;
  }

  const ByteSource& file_;
  std::string chunk_;
  uint64_t offset_ = 0;
  uint64_t lines_ = 0;
};

// Small, so that the parser can keep a copy in registers.
struct JsonCursor {
  using Ch = char;

  char Peek() const { return *at; }
  char Take() {
    const char c = *at;
    if (++at == end) refill();
    return c;
  }
  size_t Tell() const { return chunks->offset_of(at); }
  void refill() {
    std::string_view chunk = chunks->next();
    if (chunk.empty()) chunk = chunks->next();  // It held only a byte order mark.
    at = chunk.data();
    end = at + chunk.size();
  }
  // Only for parsing in place.
  static char* PutBegin() { return nullptr; }
  static void Put(char /*c*/) {}
  static size_t PutEnd(char* /*begin*/) { return 0; }

  JsonChunks* chunks;
  const char* at = nullptr;
  const char* end = nullptr;
};

}  // namespace
}  // namespace shardfs

template <>
struct rapidjson::StreamTraits<shardfs::JsonCursor> {
  enum { copyOptimization = 1 };
};

namespace shardfs {
namespace {

// Collects the records of the lists at the top, which may come in any order.
class CocoHandler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, CocoHandler> {
 public:
  CocoHandler(const ByteSource& file, const JsonCursor& cursor) : file_(file), cursor_(cursor) {}

  CocoFile finish(bool is_indented) {
    coco_.is_indented = is_indented;
    if (!coco_.is_coco) head_.clear();
    for (const auto& [id, span] : category_spans_)
      coco_.categories[id].text = coco_.text_of(file_, span);
    for (const auto& [id, span] : license_spans_) coco_.licenses[id] = coco_.text_of(file_, span);
    coco_.head = "{";
    for (const auto& [key, member] : head_) {
      append_json_string(begin_json_item(coco_.head), key);
      const auto* span = std::get_if<JsonSpan>(&member);
      coco_.head +=
          ':' + (span != nullptr ? coco_.text_of(file_, *span) : std::get<std::string>(member));
    }
    coco_.head += '}';
    return std::move(coco_);
  }

  bool Default() {
    if (member_ == kBbox && depth_ > kRecordDepth) record_.bbox.push_back(NAN);
    return true;
  }
  bool Null() { return depth_ == 1 ? add_to_head("null") : Default(); }
  bool Bool(bool truth) { return depth_ == 1 ? add_to_head(truth ? "true" : "false") : Default(); }
  bool Int(int number) { return Int64(number); }
  bool Uint(unsigned number) { return Int64(number); }
  bool Int64(int64_t number) {
    return is_field() ? set_field(std::to_string(number)) : Double(static_cast<double>(number));
  }
  bool Uint64(uint64_t number) {
    return is_field() ? set_field(std::to_string(number)) : Double(static_cast<double>(number));
  }

  bool Double(double number) {
    if (depth_ == 1) return add_to_head(std::isfinite(number) ? fmt::format("{}", number) : "null");
    if (member_ == kPolygons) {
      const size_t axis = record_.coordinates++ % 2;
      record_.bounds[axis] = std::min(record_.bounds[axis], number);
      record_.bounds[axis + 2] = std::max(record_.bounds[axis + 2], number);
    } else if (member_ == kBbox) {
      if (record_.bbox.size() <= 4) record_.bbox.push_back(number);
    } else if (is_field()) {
      set_field(fmt::format("{}", number));
    }
    return true;
  }

  bool String(const char* text, size_t length, bool /*copy*/) {
    if (depth_ == 1) return add_to_head(json_text(std::string_view(text, length)));
    if (member_ == kBbox) return Double(parse_double({text, length}).value_or(NAN));
    return !is_field() || set_field({text, length});
  }

  bool Key(const char* text, size_t length, bool /*copy*/) {
    const std::string_view key(text, length);
    if (depth_ == 1) list_ = key;
    if (depth_ == kRecordDepth)
      member_ = static_cast<CocoKey>(std::ranges::find(kMembers, key) - kMembers.begin());
    return true;
  }

  bool StartObject() {
    if (member_ == kPolygons) {
      record_.has_mask = true;
      member_ = kOther;
    }
    if (depth_ + 1 == kRecordDepth) {
      for (std::string& field : record_.fields) field.clear();
      record_.bbox.clear();
      record_.bounds = {HUGE_VAL, HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
      record_.coordinates = 0;
      record_.has_mask = false;
      record_.start = cursor_.Tell() - 1;
    }
    return StartArray();
  }

  bool EndObject(size_t /*members*/) {
    if (depth_ != kRecordDepth) return EndArray(0);
    --depth_;
    member_ = kOther;
    const JsonSpan span{record_.start, cursor_.Tell() - record_.start};
    if (span.length > kMaxRecordBytes)
      refuse("a record is longer than the limit of {}", size_text(kMaxRecordBytes));
    if (list_ == "annotations") add_annotation(span);
    if (list_ == "images") add_image(span);
    if (list_ == "licenses") license_spans_[record_.fields[kId]] = span;
    if (const auto id = parse_integer<int32_t>(record_.fields[kId]); id && list_ == "categories") {
      coco_.categories[*id].name = record_.fields[kName];
      category_spans_[*id] = span;
    }
    return true;
  }

  bool StartArray() {
    if (depth_ == 1) list_start_ = cursor_.Tell() - 1;
    if (++depth_ > kMaxDepth) refuse("JSON nested past the limit of {} levels", kMaxDepth);
    return true;
  }
  bool EndArray(size_t /*items*/) {
    if (--depth_ != 1 || list_ == "images" || list_ == "annotations") return true;
    return add_to_head(JsonSpan{list_start_, cursor_.Tell() - list_start_});
  }

 private:
  static constexpr int kRecordDepth = 3;
  static constexpr int kMaxDepth = 64;
  enum CocoKey : uint8_t {
    kId,
    kImageId,
    kCategoryId,
    kFileName,
    kUrl,
    kWidth,
    kHeight,
    kLicense,
    kName,
    kBbox,
    kPolygons,
    kOther
  };
  static constexpr std::array<std::string_view, kOther> kMembers = {
      "id",     "image_id", "category_id", "file_name", "coco_url",    "width",
      "height", "license",  "name",        "bbox",      "segmentation"};

  struct CocoRecord {
    uint64_t start = 0;
    std::array<std::string, kBbox> fields;
    std::vector<double> bbox;
    Corners bounds = {};
    uint64_t coordinates = 0;
    bool has_mask = false;
  };

  using HeadMember = std::variant<JsonSpan, std::string>;

  // The items of a file that is one list have no key.
  bool add_to_head(HeadMember member) {
    if (!list_.empty()) head_.emplace_back(list_, std::move(member));
    return true;
  }

  bool is_field() const { return member_ < kBbox && depth_ == kRecordDepth; }
  bool set_field(std::string_view text) {
    record_.fields[member_] = text;
    return true;
  }

  CocoImage& image_with(const std::string& id) {
    coco_.is_coco = true;
    const auto [entry, is_new] = positions_.try_emplace(id, coco_.images.size());
    if (is_new) coco_.images.emplace_back().id = id;
    return coco_.images[entry->second];
  }

  void add_image(const JsonSpan& span) {
    const auto& fields = record_.fields;
    const std::string& name = fields[fields[kFileName].empty() ? kUrl : kFileName];
    if (name.empty()) return;
    if (image_with(fields[kId]).span) {
      // Both wait, since their annotations cannot be told apart.
      const std::string fault = fmt::format("the image id {} appears twice", quote(fields[kId]));
      image_with(fields[kId]).fault = fault;
      coco_.images.push_back({fields[kId], span, name, {}, {}, {}, fault});
      return;
    }
    CocoImage& image = image_with(fields[kId]);
    image.span = span;
    image.file_name = name;
    image.license = fields[kLicense];
    image.size = stated_size(parse_double(fields[kWidth]).value_or(0),
                             parse_double(fields[kHeight]).value_or(0));
  }

  void add_annotation(const JsonSpan& span) {
    const auto& fields = record_.fields;
    if (fields[kImageId].empty() && !coco_.is_coco && record_.bbox.empty()) return;
    CocoImage& image = image_with(fields[kImageId]);
    CocoAnnotation annotation{
        span, {}, parse_integer<int32_t>(fields[kCategoryId]), record_.has_mask};
    const std::vector<double>& bbox = record_.bbox;
    if (bbox.size() == 4)
      annotation.corners = {bbox[0], bbox[1], bbox[0] + bbox[2], bbox[1] + bbox[3]};
    if (bbox.empty() && record_.coordinates > 1) annotation.corners = record_.bounds;

    const auto is_finite = [](double number) { return std::isfinite(number); };
    std::string_view fault;
    if (annotation.corners ? !std::ranges::all_of(*annotation.corners, is_finite) : !bbox.empty())
      fault = "its bbox is not four numbers";
    if (annotation.corners && annotation.category.value_or(-1) < 0)
      fault = "its category_id is not a whole number from 0 to 2147483647";
    if (!fault.empty() && image.fault.empty()) {
      image.fault =
          fmt::format("annotation {} at byte {}: {}", quote(fields[kId]), span.offset, fault);
    }
    coco_.has_boxes |= annotation.corners.has_value();
    image.annotations.push_back(annotation);
  }

  const ByteSource& file_;
  const JsonCursor& cursor_;
  CocoFile coco_;
  std::unordered_map<std::string, size_t> positions_;  // Of the images, by id.
  std::unordered_map<int32_t, JsonSpan> category_spans_;
  std::unordered_map<std::string, JsonSpan> license_spans_;
  int depth_ = 0;
  std::string list_;
  uint64_t list_start_ = 0;
  std::vector<std::pair<std::string, HeadMember>> head_;
  CocoKey member_ = kOther;
  CocoRecord record_;
};

}  // namespace

std::string CocoFile::text_of(const ByteSource& file, const JsonSpan& span) const {
  std::string text = file.read(span.offset, span.length);
  if (!is_indented) return text;
  size_t kept = 0;
  bool is_in_string = false;
  bool is_escaped = false;
  for (const char c : text) {
    if (c == '"' && !is_escaped) is_in_string = !is_in_string;
    is_escaped = c == '\\' && !is_escaped;
    if (is_in_string || c > ' ') text[kept++] = c;
  }
  text.resize(kept);
  return text;
}

CocoFile read_coco_file(const ByteSource& file) {
  JsonChunks chunks(file);
  JsonCursor cursor{&chunks};
  cursor.refill();
  CocoHandler handler(file, cursor);
  // Python writes NaN, which is not JSON.
  constexpr unsigned kFlags =
      rapidjson::kParseValidateEncodingFlag | rapidjson::kParseNanAndInfFlag;
  const rapidjson::ParseResult result = rapidjson::Reader().Parse<kFlags>(cursor, handler);
  if (result.IsError() && cursor.Tell() == file.status().size)
    refuse("not valid JSON: it ends too early, so it may be cut off");
  if (result.IsError() || cursor.Tell() != file.status().size) {
    refuse("line {}, at byte {}: not valid JSON in UTF-8: {}", chunks.line_of(cursor.at),
           cursor.Tell(),
           result.IsError() ? rapidjson::GetParseError_En(result.Code()) : "it holds a NUL byte");
  }
  return handler.finish(chunks.line_of(cursor.at) > 2);
}

}  // namespace shardfs
