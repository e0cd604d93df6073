#include "formats/common/decoded_pages.h"

#include <array>
#include <optional>
#include <utility>

#include "base/bytes.h"
#include "base/fail.h"
#include "base/text.h"
#include "formats/common/file_set.h"
#include "io/handle_pool.h"

namespace shardfs {
namespace {

// A file's first frame has the sizes of the page and of its index, which follow.
constexpr uint64_t kPageStart = FileSeal::kFrameBytes;

// The cache cannot take the page. It is no Error, as the page's writer may throw those.
struct PageIsRefused : std::exception {};

class PageFileWriter {
 public:
  PageFileWriter(DiskCache& disk, const std::string& name, const std::string& key, uint64_t bytes)
      : seal_(name, key), most_bytes_(16 * bytes) {
    on_disk([&] {
      if (bytes > disk.largest_file(DiskUse::kBlocks) / 2) throw PageIsRefused();
      file_.emplace(disk, DiskUse::kBlocks, name);
    });
  }

  void add(std::string_view bytes) {
    constexpr uint64_t kWrittenAtOnce = 64 * FileSeal::kFrameBytes;
    while (!bytes.empty()) {
      const std::string_view taken = bytes.substr(0, kWrittenAtOnce - waiting_.size());
      waiting_ += taken;
      bytes.remove_prefix(taken.size());
      if (waiting_.size() == kWrittenAtOnce) flush();
    }
  }

  void publish(std::string_view index) {
    std::string sizes;
    append_little<uint64_t>(sizes, written_ + waiting_.size());
    append_little<uint64_t>(sizes, index.size());
    add(index);
    flush();
    on_disk([&] { seal_.write(file_->file(), 0, sizes); });
    if (!file_->publish()) throw PageIsRefused();
  }

 private:
  static void on_disk(const std::function<void()>& change) {
    try {
      change();
    } catch (const Error&) {
      throw PageIsRefused();
    }
  }

  void flush() {
    // Values that share their bytes in a dictionary can grow without bound.
    if (written_ > most_bytes_) throw PageIsRefused();
    on_disk([&] { seal_.write(file_->file(), kPageStart + written_, waiting_); });
    written_ += waiting_.size();
    waiting_.clear();
  }

  FileSeal seal_;
  uint64_t most_bytes_;
  std::optional<DiskCache::NewFile> file_;
  uint64_t written_ = 0;
  std::string waiting_;
};

}  // namespace

KeptPage::KeptPage(File file, FileSeal seal) : file_(std::move(file)), seal_(std::move(seal)) {
  std::array<char, 2 * sizeof(uint64_t)> sizes{};
  const bool has_sizes = seal_.read(file_, 0, sizes);
  size_ = load_little<uint64_t>(sizes.data());
  index_.resize(load_little<uint64_t>(&sizes[sizeof size_]));
  if (!has_sizes || !read(size_, index_)) damaged("{}: not as it was written", file_.path());
}

bool KeptPage::read(uint64_t offset, std::span<char> buffer) const {
  try {
    return seal_.read(file_, kPageStart + offset, buffer);
  } catch (const Error&) {
    return false;
  }
}

DecodedPages::~DecodedPages() {
  if (!has_stored_ || key_.empty()) return;
  disk_.remove_if(DiskUse::kBlocks, [&](const std::string& name) {
    if (name.starts_with(prefix_)) open_pages().erase(name);
    return name.starts_with(prefix_);
  });
}

// The prefix is found at the first use, because most shards never need it.
std::string DecodedPages::name_of(std::string_view page) {
  std::call_once(naming_, [&] {
    const ByteSource::Status status = file_.status();
    // Without a telling stamp, a later process could not know that the pages are still right.
    if (file_.is_encrypted() || !has_telling_stamp(status, file_.is_remote())) {
      key_ = FileSeal::private_key();
      prefix_ = fmt::format("decoded-{}.", random_token());
    } else {
      const std::string place = disk_.folder(DiskUse::kBlocks) + file_.path();
      prefix_ = fmt::format("decoded-{}{}.", hash_text(place),
                            hash_text(SHARDFS_VERSION + stamp_of(status)));
    }
  });
  return std::string(prefix_).append(page);
}

KeptPagePtr DecodedPages::find(std::string_view page) {
  // An open file keeps its room on the disk after the cache has dropped it.
  constexpr uint64_t kBytesOfDescriptor = 2 << 20;
  if (is_off()) return nullptr;
  const std::string name = name_of(page);
  KeptPagePtr found = open_pages().get<KeptPage>(name, [&] {
    try {
      File file = disk_.open(DiskUse::kBlocks, name);
      if (!file) return Cache::Item();
      const auto opened = std::make_shared<KeptPage>(std::move(file), FileSeal(name, key_));
      return Cache::Item{opened, 1 + opened->size() / kBytesOfDescriptor};
    } catch (const Error&) {
      return Cache::Item();
    }
  });
  if (!found) open_pages().erase(name);
  return found;
}

bool DecodedPages::store(std::string_view page, uint64_t bytes, const PageWriter& write) {
  constexpr int kSkippedAfterFailure = 64;
  if (is_off()) return false;
  if (stores_to_skip_ > 0) {
    --stores_to_skip_;
    return false;
  }
  try {
    const std::string name = name_of(page);
    PageFileWriter writer(disk_, name, key_, bytes);
    const std::string index = write([&](std::string_view piece) { writer.add(piece); });
    has_stored_ = true;
    writer.publish(index);
    return true;
  } catch (const PageIsRefused&) {
    stores_to_skip_ = kSkippedAfterFailure;
    return false;
  }
}

// A disk that keeps giving wrong bytes must not keep a reader trying.
bool DecodedPages::is_off() const {
  constexpr int kMostLosses = 256;
  return file_.context().access().disk_cache == 0 || losses_ >= kMostLosses;
}

void DecodedPages::forget(std::string_view page) {
  ++losses_;
  const std::string name = name_of(page);
  open_pages().erase(name);
  disk_.remove(DiskUse::kBlocks, name);
}

}  // namespace shardfs
