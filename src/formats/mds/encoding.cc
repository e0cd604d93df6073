#include "formats/mds/encoding.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include <fmt/ranges.h>
#include <zlib.h>

#include "base/bytes.h"
#include "base/fail.h"
#include "base/text.h"
#include "dataset/npy.h"
#include "dataset/schema.h"
#include "io/remote/digest.h"

namespace shardfs {

// One of NumPy's types of number.
struct MdsNumber {
  std::string_view name;
  uint8_t code;  // In an array that says what it holds.
  std::string_view npy_code;
  size_t size;
  Type type;  // The narrowest that holds it. For uint64, none does.
  ValueView (*read)(const char* bytes);
};

namespace {

template <typename Stored, typename Wide = int64_t>
ValueView read_widened(const char* bytes) {
  return Wide{load_little<Stored>(bytes)};
}

ValueView read_float16(const char* bytes) {
  const auto bits = load_little<uint16_t>(bytes);
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  double size =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 != 0 ? -size : size;
}

constexpr auto kMdsNumbers = std::to_array<MdsNumber>({
    {"uint8", 8, "u1", 1, Type::kInt32, read_widened<uint8_t>},
    {"int8", 9, "i1", 1, Type::kInt32, read_widened<int8_t>},
    {"uint16", 16, "u2", 2, Type::kInt32, read_widened<uint16_t>},
    {"int16", 17, "i2", 2, Type::kInt32, read_widened<int16_t>},
    {"float16", 18, "f2", 2, Type::kFloat32, read_float16},
    {"uint32", 32, "u4", 4, Type::kInt64, read_widened<uint32_t>},
    {"int32", 33, "i4", 4, Type::kInt32, read_widened<int32_t>},
    {"float32", 34, "f4", 4, Type::kFloat32, read_widened<float, double>},
    {"uint64", 64, "u8", 8, Type::kString, nullptr},
    {"int64", 65, "i8", 8, Type::kInt64, read_widened<int64_t>},
    {"float64", 66, "f8", 8, Type::kFloat64, read_widened<double, double>},
});

// Null if there is none.
template <typename Wanted>
const MdsNumber* mds_number(Wanted MdsNumber::*field, Wanted wanted) {
  const auto* found = std::ranges::find(kMdsNumbers, wanted, field);
  return found == kMdsNumbers.end() ? nullptr : found;
}

// No shard is larger, and so no value.
constexpr uint64_t kMaxMdsValue = UINT32_MAX;

// The bytes that an array of that shape takes, or just past kMaxMdsValue if they are more.
uint64_t bytes_of_shape(const std::vector<int64_t>& shape, uint64_t element) {
  for (const int64_t length : shape) element = std::min(element * length, kMaxMdsValue + 1);
  return element;
}

// The first byte has the number of dimensions and, in its two low bits, the width of each.
std::vector<int64_t> read_stored_shape(ByteReader& in) {
  const auto head = in.little<uint8_t>();
  std::vector<int64_t> shape(head >> 2);
  for (int64_t& dimension : shape) {
    std::string bytes(in.take(size_t{1} << head % 4));
    bytes.resize(sizeof(uint64_t));
    dimension = static_cast<int64_t>(std::min(load_little<uint64_t>(bytes.data()), kMaxMdsValue));
  }
  return shape;
}

void append_png_chunk(std::string& png, std::string_view kind, std::string_view body) {
  append_big(png, static_cast<uint32_t>(body.size()));
  const size_t start = png.size();
  png.append(kind).append(body);
  const auto* checked = reinterpret_cast<const Bytef*>(&png[start]);
  append_big(png, static_cast<uint32_t>(crc32_z(0, checked, png.size() - start)));
}

// One of Pillow's modes.
struct PixelMode {
  std::string_view name;
  uint8_t channels;
  uint8_t bits;                    // Of a channel.
  std::string_view npy_code = {};  // It is empty for the modes that PNG has.
};

// The palette of mode P is not stored, so its numbers show as grey.
constexpr auto kPixelModes = std::to_array<PixelMode>({
    {"1", 1, 1},
    {"L", 1, 8},
    {"P", 1, 8},
    {"LA", 2, 8},
    {"PA", 2, 8},
    {"RGB", 3, 8},
    {"RGBA", 4, 8},
    {"I;16", 1, 16, "u2"},
    {"I", 1, 32, "i4"},
    {"F", 1, 32, "f4"},
    {"CMYK", 4, 8, "u1"},
    {"YCbCr", 3, 8, "u1"},
    {"HSV", 3, 8, "u1"},
    {"LAB", 3, 8, "u1"},
    {"RGBX", 4, 8, "u1"},
});

// It is not compressed, so it costs no more than a copy.
std::string png_of_pixels(uint32_t width, uint32_t height, const PixelMode& mode,
                          std::string_view pixels) {
  constexpr std::array<char, 4> kColourByChannels = {0, 4, 2, 6};
  std::string header;
  append_big(header, width);
  append_big(header, height);
  header += {static_cast<char>(mode.bits), kColourByChannels.at(mode.channels - 1), 0, 0, 0};

  std::string rows;
  const size_t row_size = pixels.size() / height;
  for (size_t at = 0; at < pixels.size(); at += row_size)
    rows.append(1, '\0').append(pixels, at, row_size);
  uLongf size = compressBound(rows.size());
  std::string deflated(size, '\0');
  if (compress2(reinterpret_cast<Bytef*>(deflated.data()), &size,
                reinterpret_cast<const Bytef*>(rows.data()), rows.size(), Z_NO_COMPRESSION) != Z_OK)
    throw std::bad_alloc();

  constexpr size_t kChunkSize = 1 << 30;
  std::string png = "\x89PNG\r\n\x1a\n";
  append_png_chunk(png, "IHDR", header);
  for (size_t at = 0; at < size; at += kChunkSize)
    append_png_chunk(png, "IDAT", std::string_view(deflated.data(), size).substr(at, kChunkSize));
  append_png_chunk(png, "IEND", "");
  return png;
}

// Bare pixels are of no use as a file, so they become a PNG, or else an array.
std::string file_of_pixels(std::string_view stored) {
  ByteReader in(stored);
  const auto width = in.little<uint32_t>();
  const auto height = in.little<uint32_t>();
  const std::string_view name = in.take(in.little<uint32_t>());
  const auto* mode = std::ranges::find(kPixelModes, name, &PixelMode::name);
  if (mode == kPixelModes.end()) damaged("the picture has the unknown mode {}", quote(name));
  const uint64_t row_size = (uint64_t{width} * mode->channels * mode->bits + 7) / 8;
  const std::string_view pixels = in.take(in.remaining());
  if (row_size > kMaxMdsValue || row_size * height != pixels.size())
    damaged("{} bytes are no picture of {} by {} in mode {}", pixels.size(), width, height, name);
  if (mode->npy_code.empty() && !pixels.empty()) return png_of_pixels(width, height, *mode, pixels);
  std::vector<int64_t> shape = {height, width};
  if (mode->channels > 1) shape.push_back(mode->channels);
  return npy_header(mode->npy_code.empty() ? "u1" : mode->npy_code, shape).append(pixels);
}

}  // namespace

MdsEncoding::MdsEncoding(std::string_view name) {
  using enum StoredAs;
  constexpr auto kNamed = std::to_array<std::pair<std::string_view, StoredAs>>({
      {"bytes", kBytes},
      {"jpeg", kBytes},
      {"png", kBytes},
      {"pkl", kBytes},
      {"str", kText},
      {"json", kText},
      {"str_int", kText},
      {"str_decimal", kText},
      {"str_float", kFloatInText},
      {"pil", kPixels},
      {"jpeg_array", kFiles},
      {"jpegarray", kFiles},
      {"list[jpeg]", kFileList},
      {"list[png]", kFileList},
      {"list[pil]", kPixelsList},
  });
  for (const auto& [known, form] : kNamed) {
    if (known == name) form_ = form;
  }
  number_ = mds_number(&MdsNumber::name, name == "int" ? "int64" : name);
  if (number_ != nullptr) form_ = number_->read != nullptr ? kNumber : kNumberAsText;
  if (name == "ndarray" || name.starts_with("ndarray:")) parse_array(name);
}

void MdsEncoding::parse_array(std::string_view name) {
  std::vector<std::string_view> parts = split(name, ':');
  if (name == "ndarray:") parts.pop_back();
  if (parts.size() > 1) number_ = mds_number(&MdsNumber::name, parts[1]);
  if (parts.size() > 3 || (parts.size() > 1 && number_ == nullptr)) return;
  if (parts.size() == 3) {
    for (const std::string_view length : split(parts[2], ','))
      shape_.push_back(parse_integer<uint32_t>(trim(length)).value_or(0));
    const uint64_t bytes = bytes_of_shape(shape_, number_->size);
    if (bytes == 0 || bytes > kMaxMdsValue) return;
  }
  const bool fits_column =
      !shape_.empty() && shape_.size() <= kMaxDimensions && number_->read != nullptr;
  form_ = fits_column ? StoredAs::kArray : StoredAs::kArrayAsFile;
}

Column MdsEncoding::column(std::string name) const {
  switch (form_) {
    case StoredAs::kNumber:
      return {std::move(name), number_->type};
    case StoredAs::kArray:
      return {std::move(name), number_->type, shape_.empty() ? std::vector<int64_t>{-1} : shape_};
    case StoredAs::kFloatInText:
      return {std::move(name), Type::kFloat64};
    case StoredAs::kUnknown:
    case StoredAs::kBytes:
    case StoredAs::kArrayAsFile:
    case StoredAs::kPixels:
      return {std::move(name), Type::kBytes};
    default:
      return {std::move(name), Type::kString};
  }
}

uint64_t MdsEncoding::growth() const {
  if (form_ == StoredAs::kArray) return element_size(number_->type) / number_->size;
  const bool is_list =
      form_ == StoredAs::kFiles || form_ == StoredAs::kFileList || form_ == StoredAs::kPixelsList;
  return is_list ? 2 : 1;
}

bool MdsEncoding::wants_example() const {
  return form_ == StoredAs::kArrayAsFile && shape_.empty() && number_ != nullptr &&
         number_->read != nullptr;
}

void MdsEncoding::take_example(std::string_view start) {
  if (!start.empty() && static_cast<uint8_t>(start[0]) >> 2 == 1) form_ = StoredAs::kArray;
}

bool MdsEncoding::is_plain_array(uint64_t stored_size) const {
  return form_ == StoredAs::kArray && number_ != nullptr && !shape_.empty() &&
         number_->name == type_name(number_->type) &&
         bytes_of_shape(shape_, number_->size) == stored_size;
}

ValueView MdsEncoding::decode(std::string_view stored, std::string& buffer) const {
  switch (form_) {
    case StoredAs::kUnknown:
    case StoredAs::kBytes:
      return stored;
    case StoredAs::kText:
      if (!is_utf8(stored)) damaged("the text is not UTF-8");
      return stored;
    case StoredAs::kNumber:
    case StoredAs::kNumberAsText:
      if (stored.size() != number_->size)
        damaged("{} bytes are no {}", stored.size(), number_->name);
      if (form_ == StoredAs::kNumber) return number_->read(stored.data());
      return buffer = std::to_string(load_little<uint64_t>(stored.data()));
    case StoredAs::kFloatInText:
      if (const auto number = parse_double(stored)) return *number;
      damaged("{} is no number", quote(stored));
    case StoredAs::kArray:
    case StoredAs::kArrayAsFile:
      return decode_array(stored, buffer);
    case StoredAs::kPixels:
      return buffer = file_of_pixels(stored);
    default:
      return buffer = list_as_json(stored);
  }
}

std::string_view MdsEncoding::decode_array(std::string_view stored, std::string& buffer) const {
  ByteReader in(stored);
  const MdsNumber* number =
      number_ != nullptr ? number_ : mds_number(&MdsNumber::code, in.little<uint8_t>());
  if (number == nullptr) damaged("the array holds an unknown type");
  const std::vector<int64_t> shape = shape_.empty() ? read_stored_shape(in) : shape_;
  const std::string_view elements = in.take(in.remaining());
  if (bytes_of_shape(shape, number->size) != elements.size())
    damaged("{} bytes are no {}[{}]", elements.size(), number->name, fmt::join(shape, ","));
  if (form_ == StoredAs::kArrayAsFile)
    return buffer = npy_header(number->npy_code, shape).append(elements);
  if (shape_.empty() && shape.size() != 1)
    damaged("the array has {}, but the first sample's has one",
            count_of(shape.size(), "dimension"));
  if (number->name == type_name(number->type)) return elements;
  buffer.clear();
  buffer.reserve(elements.size() / number->size * element_size(number->type));
  for (size_t at = 0; at < elements.size(); at += number->size)
    append_element(buffer, number->type, number->read(&elements[at]));
  return buffer;
}

// A list of files is JSON text with each in Base64, as it is for Parquet.
std::string MdsEncoding::list_as_json(std::string_view stored) const {
  ByteReader in(stored);
  if (form_ != StoredAs::kFiles) in.take(sizeof(uint32_t));
  ByteReader sizes(in.take(sizeof(uint32_t) * in.little<uint32_t>()));
  std::vector<std::string> files;
  while (sizes.remaining() > 0) {
    const std::string_view file = in.take(sizes.little<uint32_t>());
    files.push_back(form_ == StoredAs::kPixelsList ? as_base64(file_of_pixels(file))
                                                   : as_base64(file));
  }
  if (in.remaining() > 0) damaged("the list has bytes after its last picture");
  return files.empty() ? "[]" : fmt::format(R"(["{}"])", fmt::join(files, R"(",")"));
}

}  // namespace shardfs
