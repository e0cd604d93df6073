#include "ingest/convert/file_sink.h"

namespace shardfs {

void FileSink::write(std::string_view bytes) {
  constexpr size_t kMostGathered = 256 << 10;
  if (gathered_.size() + bytes.size() > kMostGathered) {
    put(gathered_);
    gathered_.clear();
  }
  if (bytes.size() > kMostGathered) return put(bytes);
  gathered_ += bytes;
}

void FileSink::close() {
  put(gathered_);
  file_.sync();
  file_ = {};
}

void FileSink::put(std::string_view bytes) {
  constexpr uint64_t kMostUnsent = 8 << 20;
  if (bytes.empty()) return;
  file_.write(written_, bytes);
  written_ += bytes.size();
  if (written_ - sent_ < kMostUnsent) return;
  ::sync_file_range(file_.descriptor(), static_cast<off_t>(sent_),
                    static_cast<off_t>(written_ - sent_), SYNC_FILE_RANGE_WRITE);
  sent_ = written_;
}

}  // namespace shardfs
