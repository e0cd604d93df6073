#include "formats/own/compression.h"

#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <new>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "base/fail.h"
#include "base/scope_exit.h"
#include "base/text.h"
#include "formats/arrow/formats.h"
#include "formats/common/job_queue.h"
#include "formats/tfrecord/tfrecord.h"

namespace shardfs {
namespace {

constexpr size_t kCompressedPiece = 1 << 20;

// Deflates pieces side by side, and ends each on a whole byte so that they can be joined.
class GzipSink final : public CompressingSink {
 public:
  GzipSink(ByteSink& file, size_t helper_threads) : CompressingSink(file), jobs_(helper_threads) {
    constexpr std::string_view kHeader("\x1f\x8b\x08\0\0\0\0\0\0\x03", 10);
    file.write(kHeader);
  }

  void write(std::string_view bytes) override {
    while (!bytes.empty()) {
      const std::string_view part = bytes.substr(0, kCompressedPiece - piece_.size());
      bytes.remove_prefix(part.size());
      if ((piece_ += part).size() == kCompressedPiece) end_piece(Z_SYNC_FLUSH);
    }
  }

  void finish() override {
    end_piece(Z_FINISH);
    jobs_.finish();
    std::string trailer;
    append_little(trailer, checksum_);
    append_little(trailer, length_);
    file_.write(trailer);
  }

 private:
  static std::string deflated(std::string& piece, int ending) {
    constexpr int kWithoutHeader = -15;
    constexpr size_t kRoomToFlush = 16;
    z_stream stream{};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kWithoutHeader, 8,
                     Z_DEFAULT_STRATEGY) != Z_OK)
      throw std::bad_alloc();
    const ScopeExit end([&] { deflateEnd(&stream); });
    std::string out(deflateBound(&stream, piece.size()) + kRoomToFlush, '\0');
    stream.next_in = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_in = piece.size();
    stream.next_out = reinterpret_cast<Bytef*>(out.data());
    stream.avail_out = out.size();
    if (deflate(&stream, ending) < Z_OK || stream.avail_out == 0) fail(EIO, "zlib failed");
    out.resize(stream.total_out);
    return out;
  }

  void end_piece(int ending) {
    jobs_.add([this, piece = std::exchange(piece_, {}), ending]() mutable {
      const uLong own = crc32_z(0, reinterpret_cast<const Bytef*>(piece.data()), piece.size());
      return [this, own, size = piece.size(), out = deflated(piece, ending)] {
        checksum_ = crc32_combine(checksum_, own, static_cast<z_off_t>(size));
        length_ += size;
        file_.write(out);
      };
    });
  }

  std::string piece_;
  uint32_t checksum_ = 0;
  uint32_t length_ = 0;  // The format keeps only these bits.
  JobQueue jobs_;
};

class ZstdSink final : public CompressingSink {
 public:
  ZstdSink(ByteSink& file, size_t helper_threads) : CompressingSink(file) {
    if (!context_) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
    // A library without threads refuses these two, and works without them.
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_nbWorkers, static_cast<int>(helper_threads));
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_jobSize, 4 * kCompressedPiece);
  }

  void write(std::string_view bytes) override {
    for (ZSTD_inBuffer in{bytes.data(), bytes.size(), 0}; in.pos < in.size;)
      compress(in, ZSTD_e_continue);
  }

  void finish() override {
    ZSTD_inBuffer none{nullptr, 0, 0};
    while (compress(none, ZSTD_e_end) > 0) {
    }
  }

 private:
  // Returns about how much is left to be written.
  size_t compress(ZSTD_inBuffer& in, ZSTD_EndDirective ending) {
    ZSTD_outBuffer out{buffer_.data(), buffer_.size(), 0};
    const size_t left = ZSTD_compressStream2(context_.get(), &out, &in, ending);
    if (ZSTD_isError(left) != 0) fail(EIO, "{}: zstd: {}", path(), ZSTD_getErrorName(left));
    file_.write({buffer_.data(), out.pos});
    return left;
  }

  std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::string buffer_ = std::string(kCompressedPiece, '\0');
};

}  // namespace

void require_compression(const Format& format, std::string_view name) {
  std::vector<std::string> known = {"none"};
  if (format.write != nullptr) known.emplace_back("gzip");
  // TensorFlow reads no zstd.
  if (format.write != nullptr && &format != &kTfRecord) known.emplace_back("zstd");
  if (&format == &kParquet) known.insert(known.end(), {"snappy", "lz4", "brotli"});
  if (name.empty() || std::ranges::count(known, name) > 0) return;
  refuse("compression is {} for {}, not {}", join(known, "|"), format.title, quote(name));
}

std::string_view compression_suffix(const Format& format, std::string_view name) {
  if (&format == &kParquet) return "";
  return name == "gzip" ? ".gz" : name == "zstd" ? ".zst" : "";
}

std::string_view compression_with_suffix(std::string_view suffix) {
  return suffix == ".gz" ? "gzip" : suffix == ".zst" ? "zstd" : "";
}

std::unique_ptr<CompressingSink> CompressingSink::make(std::string_view name, ByteSink& file,
                                                       size_t helper_threads) {
  if (name.empty()) return nullptr;
  if (name == "gzip") return std::make_unique<GzipSink>(file, helper_threads);
  return std::make_unique<ZstdSink>(file, helper_threads);
}

}  // namespace shardfs
