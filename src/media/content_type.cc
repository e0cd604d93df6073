#include "media/content_type.h"

#include <algorithm>
#include <array>

#include "base/files/path.h"
#include "base/text.h"
#include "media/audio.h"

namespace shardfs {
namespace {

using namespace std::string_view_literals;

constexpr const char* kTextExtension = ".txt";

// Extensions become names in users' scripts, so they come from this table, which does not change
// with the version of a library. A `?` stands for any byte; the first match counts.
struct Signature {
  std::string_view start;
  const char* extension;
};

constexpr auto kSignatures = std::to_array<Signature>({
    {"\xFF\xD8\xFF"sv, ".jpg"},
    {"\x89PNG\r\n\x1A\n"sv, ".png"},
    {"GIF87a"sv, ".gif"},
    {"GIF89a"sv, ".gif"},
    {"RIFF????WEBP"sv, ".webp"},
    {"RIFF????WAVE"sv, ".wav"},
    {"RIFF????AVI "sv, ".avi"},
    {"BM????\0\0\0\0??\0\0"sv, ".bmp"},
    {"II*\0"sv, ".tif"},
    {"MM\0*"sv, ".tif"},
    {"\0\0\0\x0CjP  "sv, ".jp2"},
    {"P4\n"sv, ".pbm"},
    {"P5\n"sv, ".pgm"},
    {"P6\n"sv, ".ppm"},
    {"\0???ftypavif"sv, ".avif"},
    {"\0???ftypheic"sv, ".heic"},
    {"\0???ftypM4A "sv, ".m4a"},
    {"\0???ftypqt  "sv, ".mov"},
    {"\0???ftyp"sv, ".mp4"},
    {"\x1A\x45\xDF\xA3"sv, ".mkv"},
    {"fLaC"sv, ".flac"},
    {"OggS\0"sv, ".ogg"},
    {"ID3?\0"sv, ".mp3"},
    {"\xFF\xFB"sv, ".mp3"},
    {"\x93NUMPY"sv, ".npy"},
    {"%PDF-"sv, ".pdf"},
    {"PK\x03\x04"sv, ".zip"},
    {"\x1F\x8B\x08"sv, ".gz"},
    {"\x28\xB5\x2F\xFD"sv, ".zst"},
    {"\x89HDF\r\n"sv, ".h5"},
});

struct KindOfMedia {
  std::string_view kind;
  std::string_view extensions;
};
constexpr std::array<KindOfMedia, 4> kMedia = {{
    {"image",
     ".jpg.jpeg.jpe.jfif.png.gif.bmp.tif.tiff.webp.ppm.pgm.pbm.pnm.heic.heif.avif.jp2.jxl.tga.exr."
     "dcm.svg.mpo.dng."},
    {"audio", ".wav.flac.mp3.ogg.oga.opus.m4a.aac.aif.aiff.au.wma.sph.amr."},
    {"video", ".mp4.m4v.avi.mkv.mov.webm.mpg.mpeg.wmv.flv.ogv.3gp."},
    {"text", ".txt.text.md.rst.json.jsonl.xml.html.htm.csv.tsv.yaml.yml."},
}};

bool starts_like(std::string_view head, std::string_view start) {
  return std::ranges::equal(head.substr(0, start.size()), start,
                            [](char byte, char wanted) { return wanted == '?' || byte == wanted; });
}

bool is_text(std::string_view head) {
  const auto is_binary = [](char c) {
    return is_control(c) && "\t\n\f\r"sv.find(c) == std::string_view::npos;
  };
  if (head.empty() || std::ranges::any_of(head, is_binary)) return false;
  // The probe may end inside a character.
  const size_t most_cut = head.size() == kContentProbe ? 3 : 0;
  for (size_t cut = 0; cut <= most_cut; ++cut) {
    if (is_utf8(head.substr(0, head.size() - cut))) return true;
  }
  return false;
}

}  // namespace

const char* extension_for(std::string_view head) {
  for (const Signature& signature : kSignatures) {
    if (starts_like(head, signature.start)) return signature.extension;
  }
  if (starts_with_mp3_frame(head)) return ".mp3";
  return is_text(head) ? kTextExtension : kUnknownExtension;
}

std::vector<std::string> content_types() {
  std::vector<std::string> types = {kTextExtension + 1, kUnknownExtension + 1};
  for (const Signature& signature : kSignatures) types.emplace_back(signature.extension + 1);
  return types;
}

bool is_text_of_kind(std::string_view head, std::string_view extension) {
  const std::string text = lower_case(trim(without_bom(head.substr(0, kContentProbe))));
  const auto has = [&](std::string_view tag) { return text.find(tag) != std::string::npos; };
  if (extension == ".json") return text.starts_with('{') || text.starts_with('[');
  if (!text.starts_with('<')) return false;
  if (extension == ".html" || extension == ".htm") return has("<html") || has("<!doctype html");
  return extension == ".xml" || (extension == ".svg" && has("<svg"));
}

std::string_view media_kind(std::string_view path) {
  const std::string extension = lower_case(extension_of(path)) + '.';
  for (const auto& [kind, extensions] : kMedia) {
    if (extension.size() > 2 && extensions.find(extension) != std::string_view::npos) return kind;
  }
  return "";
}

bool is_media_kind(std::string_view word) {
  return std::ranges::count(kMedia, word, &KindOfMedia::kind) > 0;
}

}  // namespace shardfs
