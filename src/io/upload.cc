#include "io/upload.h"

#include <mutex>

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/log.h"
#include "base/parallel.h"
#include "io/remote/s3/multipart.h"

namespace shardfs {
namespace {

// Each holds a part in memory.
constexpr size_t kUploadThreads = 8;

void send_parts(std::vector<MultipartUpload>& uploads, const UploadProgress& progress) {
  std::vector<std::pair<MultipartUpload*, size_t>> parts;
  uint64_t total = 0;
  for (MultipartUpload& upload : uploads) {
    for (size_t part = 0; part < upload.part_count(); ++part) parts.emplace_back(&upload, part);
    total += upload.size();
  }
  std::mutex mutex;
  uint64_t sent = 0;
  parallel_for(parts.size(), kUploadThreads, [&](size_t index) {
    const uint64_t size = parts[index].first->send(parts[index].second);
    const std::lock_guard lock(mutex);
    sent += size;
    if (progress) progress(sent, total);
  });
}

// Last first, so that what is left at any time is what an upload that stopped there would leave.
void take_all_back(const std::vector<MultipartUpload>& uploads) {
  const InterruptScope uninterrupted({});
  try {
    for (auto upload = uploads.rbegin(); upload != uploads.rend(); ++upload) upload->take_back();
  } catch (const Error& error) {
    log_line(
        fmt::format("{}; what was sent stays until the same command runs again", error.what()));
  }
}

}  // namespace

void upload_files(const std::vector<Upload>& files, const std::function<void()>& before_showing,
                  const UploadProgress& progress) {
  std::vector<MultipartUpload> uploads(files.begin(), files.end());
  try {
    parallel_for(uploads.size(), kUploadThreads, [&](size_t index) { uploads[index].start(); });
    send_parts(uploads, progress);
    check_interrupt();
    const InterruptScope uninterrupted({});
    if (before_showing) before_showing();
    for (MultipartUpload& upload : uploads) upload.show();
  } catch (...) {
    take_all_back(uploads);
    throw;
  }
}

}  // namespace shardfs
