#include "formats/webdataset/write/tar_output.h"

#include <archive.h>
#include <archive_entry.h>

#include <clocale>

#include "base/fail.h"
#include "base/text.h"
#include "formats/webdataset/tar_walk.h"

namespace shardfs {

TarOutput::TarOutput(ByteSink& file, std::string recorded_schema)
    : file_(file),
      unwritten_schema_(std::move(recorded_schema)),
      entry_(archive_entry_new(), archive_entry_free),
      tar_(archive_write_new(), archive_write_free) {
  constexpr size_t kLargestRecord = 900 << 10;  // libarchive reads no header over 1 MiB.
  if (unwritten_schema_.size() > kLargestRecord)
    refuse("the schema is past the {} that a tar can record", size_text(kLargestRecord));
  if (!entry_ || !tar_) throw std::bad_alloc();
  check(archive_write_set_format_pax_restricted(tar_.get()));
  // GNU tar would warn of libarchive's own form.
  check(archive_write_set_format_option(tar_.get(), "pax", "xattrheader", "SCHILY"));
  check(archive_write_set_bytes_per_block(tar_.get(), 0));
  const auto on_write = [](archive*, void* data, const void* bytes, size_t size) -> la_ssize_t {
    auto& self = *static_cast<TarOutput*>(data);
    try {
      if (!self.is_abandoned_) self.file_.write({static_cast<const char*>(bytes), size});
    } catch (...) {
      self.failure_ = std::current_exception();
      self.is_abandoned_ = true;
    }
    return static_cast<la_ssize_t>(size);
  };
  check(archive_write_open2(tar_.get(), this, nullptr, on_write, nullptr, nullptr));
}

// libarchive frees all its memory only if it may write the end.
TarOutput::~TarOutput() { is_abandoned_ = true; }

void TarOutput::add_file(const std::string& name,
                         std::initializer_list<std::string_view> contents) {
  uint64_t size = 0;
  for (const std::string_view part : contents) size += part.size();
  write_header(name, S_IFREG | 0644, size);
  for (const std::string_view part : contents) {
    if (!part.empty()) check(archive_write_data(tar_.get(), part.data(), part.size()));
  }
}

void TarOutput::finish() {
  if (!unwritten_schema_.empty()) write_header("__shardfs__/", S_IFDIR | 0755, 0);
  check(archive_write_close(tar_.get()));
}

void TarOutput::write_header(const std::string& name, mode_t mode, uint64_t size) {
  archive_entry* const entry = archive_entry_clear(entry_.get());
  archive_entry_copy_pathname(entry, name.c_str());
  archive_entry_set_mode(entry, mode);
  archive_entry_set_size(entry, static_cast<la_int64_t>(size));
  archive_entry_set_mtime(entry, now_, 0);
  if (!unwritten_schema_.empty()) {
    archive_entry_xattr_add_entry(entry, schema_attribute().c_str(), unwritten_schema_.data(),
                                  unwritten_schema_.size());
    unwritten_schema_.clear();
  }
  // libarchive takes a name to be in the locale's encoding. Without this one, it marks it as bytes.
  // All threads share it: ThreadSanitizer does not see the lock under which glibc frees one.
  static const locale_t utf8 = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = ::uselocale(utf8);
  const int result = archive_write_header(tar_.get(), entry);
  ::uselocale(before);
  check(result);
}

void TarOutput::check(int64_t result) const {
  if (failure_) std::rethrow_exception(failure_);
  if (result >= ARCHIVE_WARN) return;
  const char* reason = archive_error_string(tar_.get());
  fail(EIO, "{}: cannot write the tar: {}", file_.path(), reason != nullptr ? reason : "no reason");
}

}  // namespace shardfs
