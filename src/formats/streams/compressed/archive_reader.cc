#include "formats/streams/compressed/archive_reader.h"

#include <archive.h>

#include <cerrno>
#include <new>

namespace shardfs {

ArchiveReader::ArchiveReader() : handle_(archive_read_new(), archive_read_free) {
  if (!handle_) throw std::bad_alloc();
}

bool ArchiveReader::open(Read read, Skip skip) {
  read_ = std::move(read);
  skip_ = std::move(skip);
  const auto on_read = [](archive*, void* data, const void** start) -> la_ssize_t {
    auto& self = *static_cast<ArchiveReader*>(data);
    try {
      const std::string_view bytes = self.read_();
      *start = bytes.data();
      return static_cast<la_ssize_t>(bytes.size());
    } catch (...) {
      self.failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  const auto on_skip = [](archive*, void* data, la_int64_t length) -> la_int64_t {
    auto& self = *static_cast<ArchiveReader*>(data);
    try {
      return self.skip_ && self.skip_(length) ? length : 0;
    } catch (...) {
      self.failure_ = std::current_exception();
      return 0;
    }
  };
  return checked(archive_read_open2(get(), this, nullptr, on_read, on_skip, nullptr)) == ARCHIVE_OK;
}

int64_t ArchiveReader::checked(int64_t result) const {
  if (failure_) std::rethrow_exception(failure_);
  if (result < 0 && archive_errno(get()) == ENOMEM) throw std::bad_alloc();
  return result;
}

std::string ArchiveReader::last_error() const {
  const char* text = archive_error_string(get());
  return text != nullptr ? text : "it cannot be decoded";
}

}  // namespace shardfs
