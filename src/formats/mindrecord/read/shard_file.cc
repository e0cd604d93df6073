#include "formats/mindrecord/read/shard_file.h"

#include <algorithm>
#include <ctime>

#include "base/bytes.h"
#include "base/files/filesystem.h"
#include "base/text.h"
#include "formats/common/set_name.h"
#include "formats/common/window_growth.h"
#include "formats/mindrecord/codec/header.h"
#include "io/crypt/crypt.h"

namespace shardfs {
namespace {

std::string read_tail(const ByteSource& file) {
  const uint64_t size = file.status().size;
  const uint64_t length = std::min<uint64_t>(size, kTrailerProbe);
  return file.read(size - length, length);
}

// The header's length, or 0 if the file does not start with a length and a JSON object.
uint64_t header_length(const ByteSource& file) {
  std::array<char, kLengthSize + 2> start{};
  file.read_some(0, start);
  const auto length = load_little<uint64_t>(start.data());
  const bool is_object = (start[kLengthSize] == '{' || start[kLengthSize] == kBarredHeader) &&
                         start[kLengthSize + 1] == '"';
  return is_object && length < uint64_t{1} << 40 ? length : 0;
}

constexpr int64_t kNever = INT64_MIN;

// The change time, once it is old enough for a further change to give another.
int64_t aged_change_time(int64_t changed) {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
  const uint64_t age = static_cast<uint64_t>(nanoseconds(now)) - static_cast<uint64_t>(changed);
  return age < uint64_t{kFileTimeStep.count()} ? kNever : changed;
}

// Skipping this much in a buffer costs about what another system call does.
constexpr uint64_t kSmallStep = 16 << 10;

}  // namespace

bool is_barred(const ByteSource& file) { return file.read(kLengthSize, 1)[0] == kBarredHeader; }

bool starts_as_shard(const ByteSource& file) {
  return header_length(file) != 0 || is_still_encrypted(file);
}

bool looks_like_shard(const std::string& path, Context& context) {
  try {
    return starts_as_shard(*open_bytes(path, context));
  } catch (const Error& error) {
    if (error.code() == ENOKEY) return true;
    const bool is_out_of_reach =
        error.code() == ENOENT || error.code() == ELOOP || error.code() == EACCES;
    if (error.is_unavailable() && !is_out_of_reach) throw;
    return false;
  }
}

bool is_index_of_shard(const std::string& path, Context& context) {
  return path.ends_with(kIndexSuffix) && !looks_like_shard(path, context) &&
         looks_like_shard(std::string(without_extension(path)), context);
}

std::string read_header_text(const ByteSource& file) {
  const uint64_t length = header_length(file);
  if (length == 0) refuse_if_encrypted(file);
  if (length == 0) refuse("{}: not a MindRecord file", file.path());
  if (length > kMaxHeaderSize) {
    damaged("{}: its header is past the limit of {}", file.path(), size_text(kMaxHeaderSize));
  }
  std::string text = file.read(kLengthSize, length);
  text[0] = '{';
  return text;
}

ShardFile::ShardFile(ShardSource source, IfCutShort if_cut_short) : source_(std::move(source)) {
  const auto file = open();
  status_ = file->status();
  is_remote_ = file->is_remote();
  is_encrypted_ = file->is_encrypted();
  verified_change_time_ = aged_change_time(status_.changed);
  const uint64_t header_end = load_header(*file);
  const uint64_t end = std::max(header_.data_end(), header_end);
  const uint64_t size = file->status().size;
  if (size < end && if_cut_short == IfCutShort::kRefuse) {
    damaged(
        "{}: cut short: it has {} bytes, and its header describes {}; `shardfs mount -o salvage` "
        "reads the samples that are left",
        path(), size, end);
  }
  end_ = std::min(size, end);
  is_hashed_ = !is_costly() && size > end && has_hash_trailer(read_tail(*file), size - end);
  fingerprint_ = fingerprint(*file);
  mark_holes(*file);
  file_.get([&] { return std::pair(file, file); });
}

// Returns where its text ends.
uint64_t ShardFile::load_header(const ByteSource& file) {
  auto& presumed = source_.presumed;
  const bool is_given = presumed || !source_.header.empty();
  const std::string text = is_given ? source_.header : read_header_text(file);
  in_context(path() + ": unusable header", [&] {
    header_ = presumed ? std::move(presumed->header) : parse_header(text);
    groups_ = row_groups(header_);
  });
  return kLengthSize + (presumed ? presumed->length : text.size());
}

void ShardFile::confirm_header(const ByteSource& file) const {
  if (!source_.presumed || is_header_confirmed_) return;
  if (hash_text(read_header_text(file)) != source_.presumed->hash)
    damaged("{}: not shard {} of the set: its header ends unlike the others", path(),
            header_.shard_id);
  is_header_confirmed_ = true;
}

const RowGroup& ShardFile::group_of(uint64_t row) const {
  return *std::ranges::upper_bound(groups_, row, {}, &RowGroup::end_row);
}

std::shared_ptr<ByteSource> ShardFile::open() const {
  if (!source_.pending_path.empty()) {
    try {
      return open_bytes(source_.pending_path, context());
    } catch (const Error& error) {
      if (error.code() != ENOENT) throw;
    }
  }
  return open_bytes(path(), context());
}

// A server sends a hole as zeros, at the price of data.
void ShardFile::mark_holes(const ByteSource& file) const {
  if (!is_remote_) return;
  const auto mark = [&](uint64_t begin, uint64_t end) {
    if (begin < end) file.advise(begin, end - begin, ByteSource::Advice::kUnused);
  };
  mark(0, header_.header_size);  // Its text has been read.
  for (uint64_t page = 0; page < header_.pages.size(); ++page)
    mark(header_.used_end(page), header_.page_start(page + 1));
}

std::shared_ptr<ByteSource> ShardFile::bytes() const {
  return file_.get([&] {
    try {
      const auto file = open();
      if (!is_same_file(*file)) fail(EIO, "{}: replaced while in use", path());
      mark_holes(*file);
      return std::pair(file, file);
    } catch (const Error& error) {
      // Any code that a caller could take for the state of its own file, or for a listing's end.
      if (error.code() == EMFILE || error.code() == ENFILE) throw;
      fail(EIO, "{}", error.what());
    }
  });
}

// Samples bytes that an append leaves alone and that another set would not share.
std::string ShardFile::fingerprint(const ByteSource& file) const {
  if (is_costly()) {
    const ByteSource::Status now = file.status();
    return fmt::format("{} {} {}", now.size, nanoseconds(now.modified), file.is_encrypted());
  }
  if (groups_.empty()) return "";
  std::string bytes;
  const auto sample = [&](const PageRange& range, bool at_end) {
    const uint64_t length = std::min<uint64_t>(range.end - range.begin, 4096);
    const uint64_t offset =
        header_.page_start(range.page) + (at_end ? range.end - length : range.begin);
    bytes += file.read_up_to(offset, offset < end_ ? std::min(length, end_ - offset) : 0);
  };
  sample(groups_.front().blob, false);
  sample(groups_.front().raw, false);
  sample(groups_.back().blob, true);
  sample(groups_.back().raw, true);
  return hash_text(bytes);
}

bool ShardFile::has_same_bytes(const ByteSource& file) const {
  const int64_t changed = file.status().changed;
  if (changed == verified_change_time_) return true;
  const int64_t change_time = aged_change_time(changed);
  if (fingerprint(file) != fingerprint_) return false;
  verified_change_time_ = change_time;
  return true;
}

bool ShardFile::is_same_file(const ByteSource& file) const {
  return file.status().identity == status_.identity && fingerprint(file) == fingerprint_;
}

void ShardFile::read(uint64_t offset, std::span<char> buffer) const {
  if (offset + buffer.size() > end_) damaged("{}: cut short: it ends at byte {}", path(), end_);
  const auto file = bytes();
  confirm_header(*file);
  if (file->read_some(offset, buffer) != buffer.size()) {
    fail(EIO, "{}: cut short while in use", path());
  }
  // Afterwards, so that no change can slip in between the check and the read.
  if (!has_same_bytes(*file)) fail(EIO, "{}: overwritten while in use", path());
}

bool ShardFile::is_in_place() const {
  try {
    return is_same_file(*open());
  } catch (const Error& error) {
    if (error.is_unavailable() && error.code() != ENOENT) throw;
    return false;
  }
}

std::string_view ReadWindow::read(const ShardFile& shard, uint64_t offset, uint64_t length,
                                  uint64_t limit) {
  const bool is_forward = shard_ == &shard && offset >= start_;
  if (!is_forward || offset + length > start_ + size_) {
    const bool is_near =
        is_forward && length <= kSmallStep && offset <= start_ + size_ + kSmallStep;
    ahead_ = is_near ? grown_window(ahead_, shard.is_remote()) : 0;
    const uint64_t room = std::max(std::min(limit, shard.end()), offset) - offset;
    const uint64_t wanted = std::max(length, std::min(ahead_, room));
    shard_ = nullptr;  // In case the read throws.
    if (wanted > capacity_ || !buffer_) {
      buffer_ = std::make_unique_for_overwrite<char[]>(wanted);
      capacity_ = wanted;
    }
    shard.read(offset, {buffer_.get(), wanted});
    shard_ = &shard;
    start_ = offset;
    size_ = wanted;
  }
  return {buffer_.get() + (offset - start_), length};
}

}  // namespace shardfs
