#include "ingest/zip/zip_files.h"

#include <isa-l/crc.h>
#include <libdeflate.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <new>
#include <utility>

#include "base/bytes.h"
#include "base/crc32c.h"
#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"
#include "formats/streams/shard_stream.h"

namespace shardfs {
namespace {

// A member up to this size is read whole, even for a part of it, and so is always checked.
constexpr uint64_t kLargestSmallMember = 4 << 20;

struct ZipMethod {
  uint16_t number;
  std::string_view name;
  std::optional<Compression> compression = {};  // Empty if it is not read.
};

constexpr auto kZipMethods = std::to_array<ZipMethod>({
    {0, "stored", Compression::kNone},
    {8, "Deflate", Compression::kGzip},
    {12, "bzip2", Compression::kBzip2},
    {93, "zstd", Compression::kZstd},
    {95, "xz", Compression::kXz},
    {1, "Shrink"},
    {6, "Implode"},
    {9, "Deflate64"},
    {14, "LZMA"},
    {98, "PPMd"},
});

ZipMethod method_of(const ZipMember& member) {
  const auto* found = std::ranges::find(kZipMethods, member.method, &ZipMethod::number);
  return found != kZipMethods.end() ? *found : ZipMethod{member.method, "an unknown method"};
}

Compression compression_in(const ZipMember& member) {
  if (const auto compression = method_of(member).compression; compression && !member.is_encrypted)
    return *compression;
  refuse("{}", zip_obstacle(member).value_or(""));
}

bool is_deflated(const ZipMember& member) { return compression_in(member) == Compression::kGzip; }

uint32_t extend_crc(uint32_t crc, std::span<const char> bytes) {
  crc = crc32_gzip_refl(crc, reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  clear_vector_state();
  return crc;
}

[[noreturn]] void fail_crc() { damaged("it does not match its CRC"); }
[[noreturn]] void fail_length() { damaged("it does not unpack to the size that the zip states"); }

// The local header and the data. Only that header tells its own length, so this may be more.
StreamRange extent_of(const ZipMember& member) {
  constexpr uint64_t kLongestHeader = kZipHeaderSize + 2 * uint64_t{UINT16_MAX};
  return {member.header,
          std::min(member.limit - member.header, kLongestHeader + member.packed_size)};
}

// `start` has at least the fixed part of the local header.
uint64_t header_length(const ZipMember& member, std::string_view start) {
  const uint64_t length =
      kZipHeaderSize + load_little<uint16_t>(&start[26]) + load_little<uint16_t>(&start[28]);
  if (!start.starts_with("PK\3\4")) damaged("its header in the zip is damaged");
  if (length + member.packed_size > member.limit - member.header)
    damaged("it overlaps the next member of the zip");
  return length;
}

// Bytes of a member, packed or not. What is cached of them goes by their path and status.
class InZip : public ByteSource {
 public:
  InZip(const ZipMember& member, uint64_t size)
      : ByteSource(member.zip->context()),
        member_(member),
        size_(size),
        path_(join_path(member.zip->path(), member.path)) {}

  const std::string& path() const final { return path_; }
  bool is_remote() const final { return member_.zip->is_remote(); }
  bool is_encrypted() const final { return member_.zip->is_encrypted(); }

  // The times are the zip's, since tools give members any time that they like.
  Status status() const final {
    Status own = member_.zip->status();
    own.size = own.stored_size = size_;
    own.identity.second ^= static_cast<int64_t>(member_.header << 32 | member_.crc);
    return own;
  }

 protected:
  const ZipMember& member() const { return member_; }

 private:
  const ZipMember& member_;
  uint64_t size_;
  std::string path_;
};

// A member's data as the zip has them. Deflated data gain gzip's header and trailer, which have the
// same CRC, so that they are read like any compressed shard.
class PackedMember final : public InZip {
 public:
  explicit PackedMember(const ZipMember& packed)
      : InZip(packed, packed.packed_size + (is_deflated(packed) ? kGzipHeader.size() + 8 : 0)),
        zip_(*packed.zip),
        data_{packed.header + header_length(packed, zip_.read(packed.header, kZipHeaderSize)),
              packed.packed_size} {
    if (!is_deflated(packed)) return;
    header_ = kGzipHeader;
    append_little(trailer_, packed.crc);
    append_little(trailer_, static_cast<uint32_t>(packed.size));
  }

  size_t read_some(uint64_t offset, std::span<char> buffer) const override {
    size_t done = offset < header_.size() ? header_.copy(buffer.data(), buffer.size(), offset) : 0;
    if (done == buffer.size()) return done;
    uint64_t at = offset + done - header_.size();
    if (at < data_.size) {
      const auto part = buffer.subspan(done, std::min(buffer.size() - done, data_.size - at));
      if (zip_.read_some(data_.offset + at, part) < part.size()) damaged("the zip is cut short");
      done += part.size();
      at += part.size();
    }
    if (at < data_.size || at - data_.size >= trailer_.size()) return done;
    return done + trailer_.copy(buffer.data() + done, buffer.size() - done, at - data_.size);
  }

  void advise(uint64_t offset, uint64_t length, Advice advice) const override {
    if (offset < data_.size)
      zip_.advise(data_.offset + offset, std::min(length, data_.size - offset), advice);
  }

 private:
  static constexpr std::string_view kGzipHeader{"\x1f\x8b\x08\0\0\0\0\0\0\0", 10};

  const ByteSource& zip_;
  StreamRange data_;
  std::string_view header_;
  std::string trailer_;
};

// Fills `out` with the start of the member, unchecked.
void unpack_start(const ZipMember& member, std::span<char> out) {
  constexpr size_t kLargestPiece = 64 << 20;
  if (out.empty()) return;
  const PackedMember packed(member);
  const Compression compression = compression_in(member);
  if (compression == Compression::kNone) return void(packed.read_some(0, out));
  const auto decompressor = Decompressor::open(packed, compression);
  while (!out.empty()) {
    const size_t given = decompressor->read(out.first(std::min(out.size(), kLargestPiece)));
    if (given == 0) fail_length();
    out = out.subspan(given);
  }
}

// On photographs libdeflate is a third faster than ISA-L, but it cannot stop half way.
void inflate_at_once(std::span<const char> packed, std::span<char> out) {
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> state(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!state) throw std::bad_alloc();
  const libdeflate_result result = libdeflate_deflate_decompress(
      state.get(), packed.data(), packed.size(), out.data(), out.size(), nullptr);
  if (result == LIBDEFLATE_BAD_DATA) damaged("its Deflate data is damaged");
  if (result != LIBDEFLATE_SUCCESS) fail_length();
}

// `out` has the member's size. Most members take one read, for their header and data together.
void unpack_whole(const ZipMember& member, std::span<char> out) {
  constexpr uint64_t kWorthOwnRead = 64 << 10;
  const Compression compression = compression_in(member);
  const bool takes_one_read =
      is_deflated(member) ? std::max(member.size, member.packed_size) <= kLargestSmallMember
                          : compression == Compression::kNone && member.size < kWorthOwnRead;
  if (takes_one_read && !out.empty()) {
    std::string bytes = member.zip->read(member.header, extent_of(member).size);
    const auto packed = std::span(bytes).subspan(header_length(member, bytes), member.packed_size);
    is_deflated(member) ? inflate_at_once(packed, out)
                        : void(std::ranges::copy(packed, out.begin()));
  } else {
    unpack_start(member, out);
  }
  if (extend_crc(0, out) != member.crc) fail_crc();
}

// Reads a large member in parts. It keeps the CRC of as much as was read from the start without a
// gap, and fails once that turns out wrong.
class LargeMember {
 public:
  LargeMember(const ZipMember& member, const std::shared_ptr<BlockPool>& pool)
      : member_(member),
        stream_(std::make_shared<PackedMember>(member), compression_in(member), pool) {}

  void read(uint64_t offset, std::span<char> out) {
    const uint64_t end = offset + out.size();
    if (stream_.read_some(offset, out) < out.size() || end == member_.size) {
      // A fault of the compressed data shows in the first read that gives nothing.
      char more = 0;
      if (!stream_.reaches(end) || stream_.read_some(end, {&more, 1}) > 0) fail_length();
    }
    const std::lock_guard lock(mutex_);
    if (offset <= checked_ && checked_ < end) {
      crc_ = extend_crc(crc_, out.subspan(checked_ - offset));
      checked_ = end;
    }
    if (checked_ == member_.size && crc_ != member_.crc) fail_crc();
  }

  const ShardStream& stream() const { return stream_; }

 private:
  const ZipMember& member_;
  ShardStream stream_;
  std::mutex mutex_;
  uint64_t checked_ = 0;
  uint32_t crc_ = 0;
};

uint64_t large_compressed_bytes(const std::vector<ZipMember>& members) {
  uint64_t bytes = 0;
  for (const ZipMember& member : members) {
    if (member.size > kLargestSmallMember && member.method != 0) bytes += member.packed_size;
  }
  return bytes;
}

class ZipFiles final : public FileSource, public std::enable_shared_from_this<ZipFiles> {
 public:
  ZipFiles(std::vector<ShardBytes> zips, std::vector<ZipMember> members)
      : zips_(std::move(zips)),
        members_(std::move(members)),
        memory_(zips_.at(0)->context().memory()),
        pool_(std::make_shared<BlockPool>(large_compressed_bytes(members_), 1,
                                          memory_.share(MemoryUse::kDecompressed))) {}

  ShardBytes open(const StagedFile& file) const override {
    return std::make_shared<UnpackedMember>(shared_from_this(), member_of(file));
  }

  std::string read(const StagedFile& file) const override {
    return read_zip_member(member_of(file));
  }

  std::string read_start(const StagedFile& file, uint64_t length) const override {
    const ZipMember& member = member_of(file);
    std::string start(length, '\0');
    unpack_start(member, start);
    return start;
  }

  // Neighbours in a zip become one range.
  std::function<void()> will_read(std::span<const StagedFile* const> files) const override {
    constexpr uint64_t kSmallGap = 4 << 10;
    std::vector<const ZipMember*> wanted;
    for (const StagedFile* file : files) {
      const ZipMember& member = member_of(*file);
      if (member.limit > 0 && member.size <= kLargestSmallMember) wanted.push_back(&member);
    }
    std::ranges::sort(wanted, {},
                      [](const ZipMember* at) { return std::pair(at->zip, at->header); });
    HintedRanges hints(kSmallGap);
    for (const ZipMember* member : wanted) hints.add(*member->zip, extent_of(*member));
    return std::move(hints).advise();
  }

 private:
  class UnpackedMember final : public InZip {
   public:
    UnpackedMember(std::shared_ptr<const ZipFiles> files, const ZipMember& unpacked)
        : InZip(unpacked, unpacked.size), files_(std::move(files)) {}

    size_t read_some(uint64_t offset, std::span<char> buffer) const override {
      if (offset >= member().size || buffer.empty()) return 0;
      buffer = buffer.first(std::min(buffer.size(), member().size - offset));
      files_->read_part(member(), offset, buffer);
      return buffer.size();
    }

    void advise(uint64_t offset, uint64_t length, Advice advice) const override {
      if (member().size > kLargestSmallMember) {
        files_->large(member()).stream().advise({offset, length}, advice);
      } else if (member().limit > 0) {
        member().zip->advise(member().header, extent_of(member()).size, advice);
      }
    }

   private:
    std::shared_ptr<const ZipFiles> files_;
  };

  const ZipMember& member_of(const StagedFile& file) const {
    return *std::ranges::lower_bound(members_, file.path, {}, &ZipMember::path);
  }

  void read_part(const ZipMember& member, uint64_t offset, std::span<char> out) const {
    if (out.size() == member.size) return unpack_whole(member, out);
    if (member.size > kLargestSmallMember) return large(member).read(offset, out);
    const std::string key = fmt::format("{} {}", key_, &member - members_.data());
    memory_.whole_value(key, [&] { return read_zip_member(member); })
        ->copy(out.data(), out.size(), offset);
  }

  // They stay, because the pool knows them by their addresses.
  LargeMember& large(const ZipMember& member) const {
    std::unique_lock lock(mutex_);
    if (const auto known = large_.find(&member); known != large_.end()) return *known->second;
    lock.unlock();
    auto made = std::make_unique<LargeMember>(member, pool_);
    lock.lock();
    return *large_.try_emplace(&member, std::move(made)).first->second;
  }

  const std::vector<ShardBytes> zips_;
  const std::vector<ZipMember> members_;
  const std::string key_ = "zip " + unique_pool_key();
  MemoryBudget& memory_;
  const std::shared_ptr<BlockPool> pool_;
  mutable std::mutex mutex_;
  mutable std::map<const ZipMember*, std::unique_ptr<LargeMember>> large_;
};

}  // namespace

std::optional<std::string> zip_obstacle(const ZipMember& member) {
  if (member.is_encrypted) return "it is encrypted in the zip; unpack that with its password first";
  const ZipMethod method = method_of(member);
  if (!method.compression) {
    return fmt::format(
        "it is compressed with {} (method {}), which shardfs does not read; unpack the zip first, "
        "as with `7z x`",
        method.name, method.number);
  }
  if (method.compression == Compression::kNone && member.size != member.packed_size)
    return "the zip states two sizes for it";
  if (member.size > kFreeExpansion &&
      (member.size - kFreeExpansion) / kMaxExpansion > member.packed_size) {
    return fmt::format(
        "it expands past the limit of {} times its size; if it is sound, unpack the zip first",
        kMaxExpansion);
  }
  return std::nullopt;
}

std::string read_zip_member(const ZipMember& member) {
  std::string bytes(member.size, '\0');
  unpack_whole(member, bytes);
  return bytes;
}

std::shared_ptr<const FileSource> zip_files(std::vector<ShardBytes> zips,
                                            std::vector<ZipMember> members) {
  return std::make_shared<ZipFiles>(std::move(zips), std::move(members));
}

}  // namespace shardfs
