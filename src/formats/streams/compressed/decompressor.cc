#include "formats/streams/compressed/decompressor.h"

#include <archive.h>
#include <isa-l/igzip_lib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <array>

#include "base/bytes.h"
#include "base/crc32c.h"
#include "base/fail.h"
#include "base/files/path.h"
#include "base/text.h"
#include "formats/streams/compressed/archive_reader.h"

namespace shardfs {
namespace {

struct CompressionKind {
  std::string_view name;
  std::string_view magic;
  int (*support)(archive*);  // Null for those that libarchive is not asked to read.
};

// In the order of the enumeration.
constexpr auto kCompressionKinds = std::to_array<CompressionKind>({
    {"none", "", nullptr},
    {"gzip", "\x1f\x8b\x08", nullptr},
    {"zlib", "", nullptr},
    {"zstd", "\x28\xb5\x2f\xfd", nullptr},
    {"xz", "\3757zXZ", archive_read_support_filter_xz},
    {"bzip2", "BZh", archive_read_support_filter_bzip2},
    {"lz4", "\x04\x22\x4d\x18", archive_read_support_filter_lz4},
});

const CompressionKind& kind_of_compression(Compression compression) {
  return kCompressionKinds.at(static_cast<size_t>(compression));
}

constexpr size_t kSkippableHeader = 8;

// The length of the frame of zstd or lz4 that holds no data, if the bytes start with one, or 0.
uint64_t skippable_frame(std::string_view bytes) {
  const bool is_skippable = bytes.size() >= kSkippableHeader && (bytes[0] & 0xf0) == 0x50 &&
                            bytes.substr(1, 3) == "\x2a\x4d\x18";
  return is_skippable ? kSkippableHeader + load_little<uint32_t>(&bytes[4]) : 0;
}

// libarchive does not know lz4 by such frames.
uint64_t after_skippable_frames(const ByteSource& file) {
  for (uint64_t offset = 0;;) {
    const uint64_t length = skippable_frame(file.read_up_to(offset, kSkippableHeader));
    if (length == 0) return offset;
    offset += length;
  }
}

// Reads a file forward. The pieces grow, so that a look at its start costs little.
class CompressedInput {
 public:
  CompressedInput(const ByteSource& file, uint64_t offset) : file_(file), next_(offset) {}

  uint64_t position() const { return next_; }
  bool has_run_out() const { return has_run_out_; }

  // The last `unused` bytes come again. Empty at the end.
  std::span<char> next(size_t unused = 0) {
    constexpr size_t kLargest = 256 << 10;
    constexpr uint64_t kAhead = 8 << 20;
    next_ -= unused;
    buffer_.resize(std::clamp<size_t>(buffer_.size() * 2, 8192, kLargest));
    if (buffer_.size() == kLargest && advised_ < next_ + kAhead / 2) {
      const uint64_t from = std::max(advised_, next_);
      advised_ = next_ + kAhead;
      file_.advise(from, advised_ - from, ByteSource::Advice::kWillRead);
    }
    const size_t length = file_.read_some(next_, buffer_);
    next_ += length;
    has_run_out_ = length == 0;
    return {buffer_.data(), length};
  }

 private:
  const ByteSource& file_;
  uint64_t next_;
  uint64_t advised_ = 0;
  bool has_run_out_ = false;
  std::string buffer_;
};

// Gzip and zlib, with ISA-L. Its state is plain data, so a copy can resume anywhere.
class Inflater final : public Decompressor {
 public:
  Inflater(const ByteSource& file, Compression compression, uint64_t offset = 0)
      : file_(file), compression_(compression), input_(file, offset) {
    isal_inflate_init(&state_);
    state_.crc_flag = compression == Compression::kGzip ? ISAL_GZIP : ISAL_ZLIB;
  }

  size_t decode(std::span<char> buffer) override {
    state_.next_out = reinterpret_cast<uint8_t*>(buffer.data());
    state_.avail_out = buffer.size();
    while (state_.avail_out == buffer.size()) {
      if (result_ != ISAL_DECOMP_OK) {
        damaged("its {} data {}", compression_name(compression_),
                result_ == ISAL_INCORRECT_CHECKSUM ? "does not match its checksum" : "is damaged");
      }
      if (state_.block_state == ISAL_BLOCK_FINISH && !start_next_member()) return 0;
      const bool is_at_end = state_.avail_in == 0 && !refill();
      result_ = isal_inflate(&state_);
      clear_vector_state();
      if (is_at_end && result_ == ISAL_DECOMP_OK && state_.avail_out == buffer.size() &&
          state_.block_state != ISAL_BLOCK_FINISH) {
        damaged("cut short: its {} data ends early", compression_name(compression_));
      }
    }
    return buffer.size() - state_.avail_out;
  }

  bool is_cut_short() const override { return result_ == ISAL_DECOMP_OK; }
  uint64_t consumed() const override { return input_.position() - state_.avail_in; }

  std::unique_ptr<Decompressor> copy() const override {
    auto twin = std::make_unique<Inflater>(file_, compression_, consumed());
    twin->Decompressor::operator=(*this);
    twin->result_ = result_;
    twin->state_ = state_;
    twin->state_.avail_in = 0;
    return twin;
  }

 private:
  bool refill() {
    const std::span<char> bytes = input_.next(state_.avail_in);
    state_.next_in = reinterpret_cast<uint8_t*>(bytes.data());
    state_.avail_in = bytes.size();
    return !bytes.empty();
  }

  // Files that were joined with `cat` are one stream, and zeros may pad it.
  bool start_next_member() {
    for (;; ++state_.next_in, --state_.avail_in) {
      if (state_.avail_in == 0 && !refill()) return false;
      if (*state_.next_in != 0) break;
    }
    if (state_.avail_in < 4096) refill();  // ISA-L wants a header in one piece.
    isal_inflate_reset(&state_);
    state_.crc_flag = compression_ == Compression::kGzip ? ISAL_GZIP : ISAL_ZLIB;
    return true;
  }

  const ByteSource& file_;
  Compression compression_;
  CompressedInput input_;
  int result_ = ISAL_DECOMP_OK;
  inflate_state state_{};
};

class ZstdDecompressor final : public Decompressor {
 public:
  explicit ZstdDecompressor(const ByteSource& file)
      : input_(file, 0), state_(ZSTD_createDCtx(), ZSTD_freeDCtx) {
    if (!state_) throw std::bad_alloc();
  }

  size_t decode(std::span<char> buffer) override {
    ZSTD_outBuffer out{buffer.data(), buffer.size(), 0};
    while (out.pos == 0) {
      if (in_.pos == in_.size) {
        const std::span<char> bytes = input_.next();
        in_ = {bytes.data(), bytes.size(), 0};
      }
      if (in_.size == 0 && is_between_frames_) return 0;
      const size_t result = ZSTD_decompressStream(state_.get(), &out, &in_);
      if (ZSTD_isError(result) != 0) fail_decoding(result);
      is_between_frames_ = result == 0;
      if (in_.size == 0 && out.pos == 0 && !is_between_frames_)
        damaged("cut short: its zstd data ends early");
    }
    return out.pos;
  }

  bool is_cut_short() const override { return input_.has_run_out(); }
  uint64_t consumed() const override { return input_.position() - (in_.size - in_.pos); }

 private:
  [[noreturn]] static void fail_decoding(size_t result) {
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) throw std::bad_alloc();
    // Each of the shards that are read side by side would hold such a window.
    if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
      refuse(
          "its zstd window is past the limit of 128 MiB; `zstd -dc --long=31 OLD | zstd -o NEW` "
          "makes it smaller");
    damaged("its zstd data is damaged ({})", ZSTD_getErrorName(result));
  }

  CompressedInput input_;
  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> state_;
  ZSTD_inBuffer in_{};
  bool is_between_frames_ = false;
};

class FilterDecompressor final : public Decompressor {
 public:
  FilterDecompressor(const ByteSource& file, const CompressionKind& kind)
      : kind_(kind), input_(file, after_skippable_frames(file)) {
    // Anything less means that libarchive would run a program for it.
    if (kind.support(reader_.get()) != ARCHIVE_OK)
      refuse("this libarchive cannot read {}; decompress the file first", kind.name);
    archive_read_support_format_raw(reader_.get());
    archive_read_support_format_empty(reader_.get());
  }

  size_t decode(std::span<char> buffer) override {
    if (!is_open_) start();
    if (rest_.empty() && !is_done_) {
      const void* bytes = nullptr;
      size_t length = 0;
      la_int64_t offset = 0;
      is_done_ = is_end(archive_read_data_block(reader_.get(), &bytes, &length, &offset));
      rest_ = {static_cast<const char*>(bytes), length};
    }
    const size_t given = rest_.copy(buffer.data(), buffer.size());
    rest_.remove_prefix(given);
    return given;
  }

  bool is_cut_short() const override { return input_.has_run_out(); }
  uint64_t consumed() const override { return input_.position(); }

 private:
  void start() {
    is_open_ = reader_.open([this] {
      const std::span<char> bytes = input_.next();
      return std::string_view(bytes.data(), bytes.size());
    });
    if (!is_open_) fail_decoding();
    archive_entry* entry = nullptr;
    is_done_ = is_end(archive_read_next_header(reader_.get(), &entry));
  }

  bool is_end(int result) const {
    if (reader_.checked(result) < ARCHIVE_OK) fail_decoding();
    return result == ARCHIVE_EOF;
  }

  [[noreturn]] void fail_decoding() const {
    damaged("its {} data is cut short or damaged ({})", kind_.name, reader_.last_error());
  }

  const CompressionKind& kind_;
  CompressedInput input_;
  ArchiveReader reader_;
  std::string_view rest_;
  bool is_open_ = false;
  bool is_done_ = false;
};

}  // namespace

std::string_view compression_name(Compression compression) {
  return kind_of_compression(compression).name;
}

Compression compression_of(std::string_view start) {
  for (size_t i = 0; i < kCompressionKinds.size(); ++i) {
    const std::string_view magic = kCompressionKinds[i].magic;
    if (!magic.empty() && start.starts_with(magic)) return static_cast<Compression>(i);
  }
  // Both zstd and lz4 may start with skippable frames, as pzstd's files do.
  if (skippable_frame(start) > 0) {
    while (const uint64_t length = skippable_frame(start))
      start.remove_prefix(std::min<uint64_t>(length, start.size()));
    const bool is_lz4 = start.starts_with(kind_of_compression(Compression::kLz4).magic);
    return is_lz4 ? Compression::kLz4 : Compression::kZstd;
  }
  // Deflate with a window of up to 32 KiB, in two bytes that are a multiple of 31.
  const auto byte = [&](size_t at) { return static_cast<uint8_t>(start[at]); };
  const bool is_zlib =
      start.size() > 2 && (byte(0) & 0x8f) == 8 && (byte(0) * 256 + byte(1)) % 31 == 0;
  return is_zlib ? Compression::kZlib : Compression::kNone;
}

Compression compression_of_text(std::string_view start, std::string_view path) {
  const Compression compression = compression_of(start);
  const bool may_be_text = compression == Compression::kZlib || compression == Compression::kBzip2;
  return may_be_text && without_compression_suffix(path) == path ? Compression::kNone : compression;
}

std::string_view without_compression_suffix(std::string_view path) {
  constexpr auto kSuffixes = std::to_array<std::string_view>(
      {".gz", ".gzip", ".zz", ".zlib", ".zst", ".zstd", ".xz", ".bz2", ".lz4"});
  const std::string suffix = lower_case(extension_of(path));
  return path.substr(0,
                     path.size() - (std::ranges::count(kSuffixes, suffix) > 0 ? suffix.size() : 0));
}

size_t Decompressor::read(std::span<char> buffer) {
  size_t filled = 0;
  try {
    if (given_ > kFreeExpansion + kMaxExpansion * consumed()) {
      refuse("it expands past the limit of {} times its size; if it is sound, decompress it first",
             kMaxExpansion);
    }
    for (size_t given = 1; !fault_ && given > 0 && filled < buffer.size(); filled += given)
      given = decode(buffer.subspan(filled));
  } catch (const DataError& error) {
    fault_ = error;
  }
  if (filled == 0 && fault_) rethrow(*fault_);
  given_ += filled;
  return filled;
}

std::unique_ptr<Decompressor> Decompressor::open(const ByteSource& file, Compression compression) {
  const CompressionKind& kind = kind_of_compression(compression);
  if (compression == Compression::kZstd) return std::make_unique<ZstdDecompressor>(file);
  if (kind.support != nullptr) return std::make_unique<FilterDecompressor>(file, kind);
  return std::make_unique<Inflater>(file, compression);
}

std::optional<std::string> decompressed_start(std::string_view start, const ByteSource& file,
                                              size_t length) {
  const Compression compression = compression_of(start);
  if (compression == Compression::kNone) return std::nullopt;
  const auto decompressor =
      in_context(file.path(), [&] { return Decompressor::open(file, compression); });
  std::string bytes(length, '\0');
  try {
    bytes.resize(decompressor->read(bytes));
  } catch (const DataError&) {
    return std::nullopt;
  }
  return bytes;
}

}  // namespace shardfs
