#include "ingest/folders/file_kind.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/files/path.h"
#include "base/text.h"
#include "media/unicode.h"

namespace shardfs {

FileKind kind_of(std::string_view path) {
  if (path.starts_with(kSamplesFolder)) return FileKind::kSampleColumn;
  if (path.starts_with(kTablesFolder)) return FileKind::kTable;
  if (path == kSchemaFile) return FileKind::kSchema;
  const std::string name = lower_case(base_name(path));
  return name == "metadata.csv" || name == "metadata.jsonl" ? FileKind::kMetadata
                                                            : FileKind::kPlain;
}

bool may_outgrow_page(std::string_view path) {
  // By a part of the name, as rsync and editors write under a temporary one.
  const std::string name = lower_case(base_name(path));
  const FileKind kind = kind_of(path);
  if (kind == FileKind::kSampleColumn) return name.find(".npy") != std::string::npos;
  return kind != FileKind::kPlain || name.find("metadata.") != std::string::npos ||
         name.find(".json") != std::string::npos;  // COCO's annotations.
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(
      words, [&](std::string_view other) { return equal_ignoring_case(word, other); });
}

bool matches_any(const std::string& path, const std::vector<std::string>& kinds_or_patterns) {
  return std::ranges::any_of(kinds_or_patterns, [&](const std::string& wanted) {
    if (is_media_kind(wanted)) return media_kind(path) == wanted;
    const std::string name(wanted.find('/') == std::string::npos ? base_name(path) : path);
    return ::fnmatch(nfc(wanted).c_str(), nfc(name).c_str(), 0) == 0;
  });
}

bool is_unfinished_name(std::string_view path) {
  return is_one_of(extension_of(path), {".part", ".partial", ".crdownload", ".download",
                                        ".opdownload", ".filepart", ".aria2", ".!qb", ".tmp"});
}

bool is_paperwork(std::string_view path) {
  const std::string_view name = base_name(path);
  const std::string_view kind = media_kind(name);
  return (kind.empty() || kind == "text") &&
         (is_one_of(name.substr(0, name.find('.')),
                    {"readme", "license", "licence", "copying", "citation", "changelog", "md5sums",
                     "sha256sums", "sample_submission", "samplesubmission"}) ||
          is_one_of(extension_of(name), {".md5", ".sha1", ".sha256"}));
}

bool is_table_name(std::string_view path) {
  return is_one_of(extension_of(path), {".csv", ".tsv", ".jsonl", ".libsvm"});
}

bool is_medium(std::string_view path) {
  const std::string_view kind = media_kind(path);
  return !kind.empty() && kind != "text";
}

}  // namespace shardfs
