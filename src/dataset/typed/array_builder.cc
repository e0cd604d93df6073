#include "dataset/typed/array_builder.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>
#include <utility>

#include "base/bytes.h"
#include "base/fail.h"
#include "base/text.h"
#include "dataset/typed/exact_text.h"

namespace shardfs {

// Large buffers come back from those who have released them, since fresh pages cost more than
// filling them does. Thread-safe.
class SpareBuffers {
 public:
  static constexpr size_t kLeast = 1 << 20;

  void keep(std::string& buffer) {
    const std::lock_guard lock(mutex_);
    if (buffer.size() >= kLeast && spares_.size() < 2) spares_.push_back(std::move(buffer));
  }

  // An empty one, which may have room.
  std::string take() {
    const std::lock_guard lock(mutex_);
    if (spares_.empty()) return {};
    std::string buffer = std::move(spares_.back());
    spares_.pop_back();
    buffer.clear();
    return buffer;
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> spares_;
};

namespace {

constexpr uint64_t kLargestBlank = uint64_t{1} << 26;

// What an exported ArrowArray or ArrowSchema owns. Its consumer may move a child away.
template <typename Exported>
struct ExportedParts {
  explicit ExportedParts(size_t count) : children(count) {
    for (Exported& child : children) child_pointers.push_back(&child);
  }
  ExportedParts(const ExportedParts&) = delete;
  ExportedParts& operator=(const ExportedParts&) = delete;
  ~ExportedParts() {
    for (Exported& child : children) {
      if (child.release != nullptr) child.release(&child);
    }
    if (const auto kept = spares.lock()) {
      for (std::string& buffer : texts) kept->keep(buffer);
    }
  }

  static void release(Exported* exported) {
    delete static_cast<ExportedParts*>(exported->private_data);
    exported->release = nullptr;
  }

  std::vector<Exported> children;
  std::vector<Exported*> child_pointers;
  std::vector<std::string> texts;
  std::vector<const void*> buffers;
  std::weak_ptr<SpareBuffers> spares;
};

void append_bit(std::string& bits, uint64_t position, bool is_set) {
  if (position % 8 == 0) bits += '\0';
  if (is_set) bits.back() = static_cast<char>(bits.back() | 1 << position % 8);
}

void append_low_bytes(std::string& out, uint64_t number, size_t width) {
  out.append(reinterpret_cast<const char*>(&number), width);
}

// Rounds to the nearest, as a cast would.
uint16_t half_float_bits(double number) {
  constexpr unsigned kInfinity = 0x7c00;
  const unsigned sign = std::signbit(number) ? 0x8000 : 0;
  if (!std::isfinite(number)) return sign | kInfinity | (std::isnan(number) ? 0x200 : 0);
  const int exponent = number == 0 ? -14 : std::max(std::ilogb(number), -14);
  const auto steps = std::lrint(std::scalbn(std::abs(number), 10 - exponent));
  const int64_t bits = int64_t{exponent + 14} * 1024 + steps;
  if (bits >= kInfinity) refuse("{} overflows float16", number);
  return sign | bits;
}

std::string_view family_example(const TypeLayout& layout) {
  using enum TypeFamily;
  switch (layout.family) {
    case kDate:
      return "date such as 2024-05-31";
    case kTime:
      return "time such as 13:45:00, in the column's unit";
    case kTimestamp:
      return layout.has_zone ? "time such as 2024-05-31T13:45:00Z, in the column's unit and range"
                             : "time such as 2024-05-31T13:45:00, in the column's unit and range";
    case kDuration:
      return "duration such as PT90S, in the column's unit";
    case kDecimal:
      return "decimal of the column's precision and scale";
    case kNull:
      return "null";
    case kStruct:
      return "object";
    case kList:
    case kMap:
      return "list";
    case kString:
      return "string";
    case kBytes:
      return "Base64";
    default:
      return "number";
  }
}

[[noreturn]] void refuse_as(std::string_view text, const TypeLayout& layout) {
  refuse("{} is no {}", quote(text), family_example(layout));
}

}  // namespace

ArrayBuilder::ArrayBuilder(const SourceType& type)
    : layout_(TypeLayout::of(type.index_format.empty() ? type.format : type.index_format)),
      is_nullable_(type.is_nullable() || type.format == "n"),
      permutation_(type.permutation),
      is_dictionary_(!type.index_format.empty()),
      categories_(type.categories) {
  if (is_dictionary_) children_.emplace_back(SourceType{"", type.format});
  for (const SourceType& child : type.children) {
    member_positions_.emplace(child.name, children_.size());
    blank_size_ += children_.emplace_back(child).blank_size_;
  }
  if (layout_.family == TypeFamily::kList && !layout_.length) blank_size_ = 1;
  blank_size_ = std::min(blank_size_ * layout_.length.value_or(1), kLargestBlank);
  start_buffers();
}

void ArrayBuilder::start_buffers() {
  const bool has_offsets = layout_.family >= TypeFamily::kString && layout_.width > 0;
  if (has_offsets && !layout_.is_view) add_offset(values_, 0);
  for (const std::string& category : categories_) index_of(category);
}

void ArrayBuilder::count(bool is_valid) {
  append_bit(validity_, length_++, is_valid);
  nulls_ += is_valid ? 0 : 1;
}

void ArrayBuilder::add_offset(std::string& buffer, uint64_t offset) const {
  if (layout_.width == 4 && offset > INT32_MAX)
    fail(EFBIG, "its values in one batch are past Arrow's limit of 2 GiB");
  append_low_bytes(buffer, offset, layout_.width);
}

void ArrayBuilder::add_null() {
  if (!is_nullable_) refuse("a value is absent where none may be");
  if (blank_size_ == kLargestBlank) refuse("a null of its fixed size would take too much memory");
  add_blank(false);
}

void ArrayBuilder::add_blank(bool is_valid) {
  using enum TypeFamily;
  const auto add_within = [](ArrayBuilder& child) { child.add_blank(!child.is_nullable_); };
  if (is_dictionary_ && is_valid) return add_text("");
  if (layout_.family == kStruct) {
    std::ranges::for_each(children_, add_within);
  } else if (layout_.family == kList || layout_.family == kMap) {
    for (size_t i = 0; i < layout_.length.value_or(0); ++i) add_within(children_[0]);
    end_list();
  } else if (layout_.family == kString || layout_.family == kBytes) {
    add_bytes(std::string(layout_.length.value_or(0), '\0'));
  } else if (layout_.family == kBoolean) {
    append_bit(values_, length_, false);
  } else {
    values_.append(layout_.width, '\0');
  }
  count(is_valid && layout_.family != kNull);
}

void ArrayBuilder::add_value(const Column& column, const ValueView& value) {
  const auto* text = std::get_if<std::string_view>(&value);
  if (text == nullptr) return add_number(value);
  if (!column.is_array()) return add_text(*text);
  add_elements(column.type, *text, array_shape(column, text->size()));
}

void ArrayBuilder::add_number(const ValueView& number) {
  if (!layout_.is_number() || is_dictionary_)
    refuse_as(value_text(Type::kFloat64, number), layout_);
  if (layout_.family != TypeFamily::kFloat) {
    const auto integer = std::get<int64_t>(convert_number(number, Type::kInt64));
    const auto bits = static_cast<uint64_t>(integer);
    return add_integer(integer < 0 ? 0 - bits : bits, integer < 0);
  }
  if (layout_.width == 2) {
    append_little(values_, half_float_bits(as_double(number)));
  } else {
    append_element(values_, layout_.width == 4 ? Type::kFloat32 : Type::kFloat64, number);
  }
  count(true);
}

void ArrayBuilder::add_integer(uint64_t magnitude, bool is_negative) {
  const char* sign = is_negative ? "-" : "";
  if (layout_.family == TypeFamily::kBoolean) {
    if (magnitude > 1 || is_negative) refuse("{}{} is no boolean, 0 or 1", sign, magnitude);
    append_bit(values_, length_, magnitude == 1);
    return count(true);
  }
  const bool is_signed = layout_.family == TypeFamily::kSigned;
  const uint64_t most = UINT64_MAX >> (64 - 8 * layout_.width + (is_signed ? 1 : 0));
  if (is_negative ? !is_signed || magnitude - 1 > most : magnitude > most) {
    if (is_dictionary_) refuse("it has over {} different values", most);
    refuse("{}{} overflows {}int{}", sign, magnitude, is_signed ? "" : "u", 8 * layout_.width);
  }
  append_low_bytes(values_, is_negative ? 0 - magnitude : magnitude, layout_.width);
  count(true);
}

int64_t ArrayBuilder::index_of(std::string_view text) {
  const auto [known, is_new] = indexes_.try_emplace(std::string(text), indexes_.size());
  if (is_new) children_[0].add_text(text);
  return known->second;
}

void ArrayBuilder::add_text(std::string_view text) {
  using enum TypeFamily;
  if (is_dictionary_) return add_integer(index_of(text), false);
  if (layout_.is_number()) return add_number_text(text);
  if (layout_.family == kString || layout_.family == kBytes) {
    add_bytes(text);
  } else if (layout_.family == kDecimal) {
    const auto bytes = decimal_of_text(text, layout_);
    if (!bytes) refuse_as(text, layout_);
    values_ += *bytes;
  } else {
    const bool is_time = layout_.family >= kDate && layout_.family <= kDuration;
    const auto ticks = is_time ? ticks_of_text(text, layout_) : std::nullopt;
    if (!ticks) refuse_as(text, layout_);
    append_low_bytes(values_, *ticks, layout_.width);
  }
  count(true);
}

void ArrayBuilder::add_number_text(std::string_view text) {
  if (layout_.family == TypeFamily::kFloat) {
    // As in JSON, a number past the range is infinite.
    const bool is_huge = json_number_length(text) == text.size() && !text.empty();
    auto real = parse_double(text);
    if (!real && is_huge) real = text[0] == '-' ? -HUGE_VAL : HUGE_VAL;
    if (!real) refuse_as(text, layout_);
    return add_number(*real);
  }
  if (text == "true" || text == "false") return add_integer(text == "true" ? 1 : 0, false);
  const bool is_negative = text.starts_with('-');
  const auto magnitude = parse_integer<uint64_t>(text.substr(is_negative ? 1 : 0));
  if (!magnitude) refuse("{} is no integer of 64 bits", quote(text));
  add_integer(*magnitude, is_negative && *magnitude > 0);
}

void ArrayBuilder::add_bytes(std::string_view bytes) {
  constexpr size_t kMostInline = 12;
  constexpr size_t kPrefix = 4;
  if (layout_.length) {
    if (bytes.size() != *layout_.length)
      refuse("it has {}, and not {}", count_of(bytes.size(), "byte"), *layout_.length);
    values_ += bytes;
  } else if (!layout_.is_view) {
    add_offset(values_, (data_ += bytes).size());
  } else if (add_offset(values_, bytes.size()); bytes.size() <= kMostInline) {
    values_.append(bytes).append(kMostInline - bytes.size(), '\0');
  } else {
    add_offset(values_.append(bytes.substr(0, kPrefix)), 0);  // The number of the buffer.
    add_offset(values_, data_.size());
    data_ += bytes;
  }
}

void ArrayBuilder::add_elements(Type type, std::string_view elements,
                                std::span<const int64_t> shape) {
  ArrayBuilder& items = children_.at(0);
  const size_t width = element_size(type);
  if (items.layout_.family == TypeFamily::kList) {
    const size_t lists = elements.empty() ? 0 : layout_.length.value_or(shape[0]);
    for (size_t i = 0; i < lists; ++i) {
      const size_t each = elements.size() / lists;
      items.add_elements(type, elements.substr(i * each, each), shape.subspan(1));
    }
  } else {
    if (!permutation_.empty()) {
      std::vector<int64_t> back(permutation_.size());
      for (size_t i = 0; i < back.size(); ++i) back[permutation_[i]] = static_cast<int64_t>(i);
      const auto own = shape.last(back.size());
      transpose_tensors({own.begin(), own.end()}, back, elements, width, scratch_);
      elements = scratch_;
    }
    const bool is_real = type == Type::kFloat32 || type == Type::kFloat64;
    const size_t total = elements.size() / width;
    if (items.layout_.width == width &&
        items.layout_.family == (is_real ? TypeFamily::kFloat : TypeFamily::kSigned)) {
      items.values_ += elements;
      size_t left = total;
      for (; left > 0 && items.length_ % 8 != 0; --left) items.count(true);
      items.validity_.append(left / 8, '\xff');
      items.length_ += left / 8 * 8;
      for (left %= 8; left > 0; --left) items.count(true);
    } else {
      for (size_t i = 0; i < total; ++i) items.add_number(element_at(type, elements, i));
    }
  }
  end_list();
  count(true);
}

void ArrayBuilder::end_list() {
  const uint64_t end = children_[0].length_;
  const uint64_t start = std::exchange(items_before_, end);
  if (layout_.length) {
    if (end - start != *layout_.length)
      refuse("a list has {}, and not {}", count_of(end - start, "item"), *layout_.length);
  } else if (layout_.is_view) {
    add_offset(values_, start);
    add_offset(data_, end - start);
  } else {
    add_offset(values_, end);
  }
}

void ArrayBuilder::add_json(const JsonNode& value) {
  using enum TypeFamily;
  const TypeLayout& own = is_dictionary_ ? children_[0].layout_ : layout_;
  if (value.kind == JsonKind::kNull) return add_null();
  if (value.kind == JsonKind::kObject && own.family == kStruct) return add_object(value);
  if (value.kind == JsonKind::kList && (own.family == kList || own.family == kMap)) {
    ArrayBuilder& items = children_[0];
    value.for_each([&](const JsonNode& item) {
      own.family == kMap ? items.add_pair(item) : items.add_json(item);
    });
    end_list();
    return count(true);
  }
  const bool is_word = value.kind == JsonKind::kNumber || value.kind == JsonKind::kBoolean;
  if (is_word && (own.is_number() || own.family == kDecimal)) return add_text(value.text);
  if (value.kind != JsonKind::kString || own.is_number() || own.is_nested())
    refuse_as(value.text, own);
  const std::string_view text = json_string_value(value.text, scratch_);
  if (own.family != kBytes) return add_text(text);
  const auto bytes = bytes_of_base64(text);
  if (!bytes) refuse_as(text, own);
  add_text(*bytes);
}

// Of a key that is there twice, the last counts, as in Python.
void ArrayBuilder::add_object(const JsonNode& object) {
  given_members_.assign(children_.size(), nullptr);
  object.for_each([&](const JsonNode& given) {
    const std::string_view key = json_string_value(given.key, scratch_);
    const auto position = member_positions_.find(key);
    if (position == member_positions_.end()) refuse("its objects have no key {}", quote(key));
    given_members_[position->second] = &given;
  });
  for (size_t i = 0; i < children_.size(); ++i)
    given_members_[i] != nullptr ? children_[i].add_json(*given_members_[i])
                                 : children_[i].add_null();
  count(true);
}

void ArrayBuilder::add_pair(const JsonNode& pair) {
  size_t given = 0;
  pair.for_each([&](const JsonNode& part) {
    if (given < 2) children_[given].add_json(part);
    ++given;
  });
  if (pair.kind != JsonKind::kList || given != 2)
    refuse("{} is no list of a key and a value", quote(pair.text));
  count(true);
}

uint64_t ArrayBuilder::bytes() const {
  // A writer may need two levels for each value, however small that is.
  uint64_t total = 4 * length_ + values_.size() + data_.size();
  for (const ArrayBuilder& child : children_) total += child.bytes();
  return total;
}

uint64_t ArrayBuilder::widest_value() const {
  uint64_t most = (values_.size() + data_.size()) / std::max<uint64_t>(length_ - nulls_, 1);
  for (const ArrayBuilder& child : children_) most = std::max(most, child.widest_value());
  return most;
}

void ArrayBuilder::finish(ArrowArray* out) {
  using enum TypeFamily;
  auto parts = std::make_unique<ExportedParts<ArrowArray>>(children_.size());
  for (size_t i = 0; i < children_.size(); ++i) children_[i].finish(&parts->children[i]);
  const TypeFamily family = layout_.family;
  const bool is_text = (family == kString || family == kBytes) && !layout_.length;
  const auto hand_over = [&](std::string& buffer) {
    const size_t size = buffer.size();
    // A short string would lie within the object, where it is not aligned.
    constexpr size_t kPastShortStrings = 32;
    if (buffer.capacity() < kPastShortStrings) buffer.reserve(kPastShortStrings);
    const bool is_large = size >= SpareBuffers::kLeast;
    if (is_large && !spares_) spares_ = std::make_shared<SpareBuffers>();
    parts->spares = spares_;
    parts->texts.push_back(std::exchange(buffer, is_large ? spares_->take() : ""));
    if (buffer.capacity() < size) buffer.reserve(size + size / 16);
  };
  const uint64_t data_size = data_.size();
  if (family != kNull) hand_over(validity_);
  if (family != kNull && family != kStruct && !(family == kList && layout_.length))
    hand_over(values_);
  if (is_text || layout_.is_view) hand_over(data_);
  if (is_text && layout_.is_view) {
    scratch_.clear();
    append_little(scratch_, data_size);
    hand_over(scratch_);
  }
  for (const std::string& buffer : parts->texts) parts->buffers.push_back(buffer.data());
  if (nulls_ == 0 && family != kNull) parts->buffers[0] = nullptr;
  *out = {static_cast<int64_t>(std::exchange(length_, 0)),
          static_cast<int64_t>(std::exchange(nulls_, 0)),
          0,
          std::ssize(parts->buffers),
          is_dictionary_ ? 0 : std::ssize(children_),
          parts->buffers.data(),
          parts->child_pointers.data(),
          is_dictionary_ ? parts->children.data() : nullptr,
          ExportedParts<ArrowArray>::release,
          nullptr};
  out->private_data = parts.release();
  validity_.clear();
  indexes_.clear();
  items_before_ = 0;
  start_buffers();
}

void export_type(const SourceType& type, ArrowSchema* out) {
  const bool is_dictionary = !type.index_format.empty();
  auto parts =
      std::make_unique<ExportedParts<ArrowSchema>>(is_dictionary ? 1 : type.children.size());
  for (size_t i = 0; i < parts->children.size(); ++i)
    export_type(is_dictionary ? SourceType{"", type.format} : type.children[i],
                &parts->children[i]);
  std::string metadata;
  append_little(metadata, static_cast<int32_t>(type.metadata.size()));
  for (const auto& [key, value] : type.metadata) {
    for (const std::string* text : {&key, &value}) {
      append_little(metadata, static_cast<int32_t>(text->size()));
      metadata += *text;
    }
  }
  parts->texts = {is_dictionary ? type.index_format : type.format, type.name, std::move(metadata)};
  *out = {parts->texts[0].c_str(),
          parts->texts[1].c_str(),
          type.metadata.empty() ? nullptr : parts->texts[2].data(),
          type.flags,
          std::ssize(type.children),
          parts->child_pointers.data(),
          is_dictionary ? parts->children.data() : nullptr,
          ExportedParts<ArrowSchema>::release,
          nullptr};
  out->private_data = parts.release();
}

}  // namespace shardfs
