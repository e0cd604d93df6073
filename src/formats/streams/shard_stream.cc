#include "formats/streams/shard_stream.h"

#include <algorithm>
#include <cstring>

#include "base/fail.h"
#include "formats/common/window_growth.h"

namespace shardfs {

void HintedRanges::add(const ByteSource& file, StreamRange range) {
  if (range.size == 0) return;
  StreamRange* last =
      !runs_.empty() && runs_.back().first == &file ? &runs_.back().second : nullptr;
  if (last != nullptr && range.offset >= last->offset && range.offset <= last->end() + gap_) {
    last->size = std::max(last->end(), range.end()) - last->offset;
  } else {
    runs_.emplace_back(&file, range);
  }
}

std::function<void()> HintedRanges::advise() && {
  for (const auto& [file, run] : runs_)
    file->advise(run.offset, run.size, ByteSource::Advice::kWillRead);
  return [runs = std::move(runs_)] {
    for (const auto& [file, run] : runs)
      file->advise(run.offset, run.size, ByteSource::Advice::kHasRead);
  };
}

size_t ShardStream::read_some(uint64_t offset, std::span<char> buffer) const {
  if (compression_ == Compression::kNone) {
    if (offset >= size_) return 0;
    return file_->read_some(offset, buffer.first(std::min(buffer.size(), size_ - offset)));
  }
  size_t filled = 0;
  while (filled < buffer.size()) {
    const uint64_t number = (offset + filled) / BlockPool::kBlockSize;
    auto block = pool_->find(*file_, number);
    if (const auto given =
            block ? std::nullopt : read_kept(offset + filled, buffer.subspan(filled))) {
      if (*given == 0) break;
      filled += *given;
      continue;
    }
    if (!block) block = decode(number);
    const size_t start = (offset + filled) % BlockPool::kBlockSize;
    if (start >= block->bytes.size()) {
      if (filled == 0 && block->fault) rethrow(*block->fault);
      break;
    }
    filled += block->bytes.copy(buffer.data() + filled, buffer.size() - filled, start);
  }
  return filled;
}

// Gives the bytes up to the end of their block, and none at the shard's end. Empty if the disk
// cache lacks them.
std::optional<size_t> ShardStream::read_kept(uint64_t offset, std::span<char> buffer) const {
  const std::string name = std::to_string(offset / BlockPool::kBlockSize);
  const KeptPagePtr page = pages_.find(name);
  if (!page) return std::nullopt;
  const uint64_t start = std::min(offset % BlockPool::kBlockSize, page->size());
  buffer = buffer.first(std::min(buffer.size(), page->size() - start));
  if (page->read(start, buffer)) return buffer.size();
  pages_.forget(name);
  return std::nullopt;
}

// Once a reader jumps about, all that is decoded goes to the disk cache, so that it is done once.
std::shared_ptr<const BlockPool::DecodedBlock> ShardStream::decode(uint64_t wanted) const {
  const auto keep = [&](uint64_t number, const BlockPool::DecodedBlock& block) {
    const std::string name = std::to_string(number);
    if (number != wanted && pages_.find(name)) return;
    pages_.store(name, block.bytes.size(), [&](const DecodedPages::PageSink& sink) {
      sink(block.bytes);
      return std::string();
    });
  };
  return pool_->get(*file_, compression_, wanted, keep);
}

bool ShardStream::reaches(uint64_t end) const {
  if (compression_ == Compression::kNone || end == 0) return end <= size_;
  char last = 0;
  return read_some(end - 1, {&last, 1}) == 1;
}

std::string ShardStream::corruption() const {
  if (compression_ == Compression::kNone) return "";
  const auto end = pool_->get(*file_, compression_, UINT64_MAX);
  return end->is_corrupt ? end->fault->what() : "";
}

void ShardStream::advise(StreamRange extent, ByteSource::Advice advice) const {
  if (compression_ == Compression::kNone && extent.offset < size_)
    file_->advise(extent.offset, std::min(extent.size, size_ - extent.offset), advice);
}

std::string_view StreamWindow::at_least(const ShardStream& stream, StreamRange extent) {
  constexpr uint64_t kNear = 16 << 10;  // Copying this much costs about what a system call does.
  const bool is_forward = stream_ == &stream && extent.offset >= held_.offset;
  if (is_forward && extent.end() <= held_.end())
    return {buffer_.get() + (extent.offset - held_.offset), held_.end() - extent.offset};

  const uint64_t skipped = extent.offset - std::min(extent.offset, held_.end());
  const uint64_t least_ahead = use_ == WindowUse::kScan ? 4096 : 0;
  const bool is_remote = use_ == WindowUse::kValues && stream.file().is_remote();
  ahead_ = is_forward && skipped <= kNear ? grown_window(ahead_, is_remote) : 0;
  if (use_ == WindowUse::kScan) fetch_ahead(stream, extent, is_forward ? skipped : 0);

  const uint64_t wanted = std::max({extent.size, ahead_, least_ahead});
  uint64_t filled = is_forward && skipped == 0 ? held_.end() - extent.offset : 0;
  const char* kept = filled > 0 ? buffer_.get() + (extent.offset - held_.offset) : "";
  stream_ = nullptr;  // In case what follows throws.
  if (wanted > capacity_ || !buffer_) {
    auto larger = std::make_unique_for_overwrite<char[]>(wanted);
    std::memcpy(larger.get(), kept, filled);
    buffer_ = std::move(larger);
    capacity_ = wanted;
  } else {
    std::memmove(buffer_.get(), kept, filled);
  }
  for (size_t given = 1; given > 0 && filled < extent.size; filled += given)
    given = stream.read_some(extent.offset + filled, {buffer_.get() + filled, wanted - filled});
  stream_ = &stream;
  held_ = {extent.offset, filled};
  return {buffer_.get(), filled};
}

std::string_view StreamWindow::read(const ShardStream& stream, StreamRange extent) {
  const std::string_view bytes = at_least(stream, extent);
  if (bytes.size() < extent.size) damaged("cut short: it ends before byte {}", extent.end());
  return bytes.substr(0, extent.size);
}

// Between members as large as films, seeking is faster than reading.
void StreamWindow::fetch_ahead(const ShardStream& stream, StreamRange extent, uint64_t skipped) {
  constexpr uint64_t kAhead = 16 << 20;
  if (skipped > kAhead / 2 || advised_ >= extent.end() + kAhead * 3 / 4) return;
  const uint64_t from = std::max(advised_, extent.offset);
  advised_ = extent.end() + kAhead;
  stream.advise({from, advised_ - from}, ByteSource::Advice::kWillRead);
}

}  // namespace shardfs
