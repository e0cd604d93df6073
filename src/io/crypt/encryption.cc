#include <algorithm>
#include <list>

#include "base/fail.h"
#include "base/files/file.h"
#include "base/interrupt.h"
#include "io/crypt/crypt.h"
#include "io/crypt/frames.h"

namespace shardfs {
namespace {

// MindSpore writes 64 MiB, and reads any size at a fixed cost for each block. A first read takes a
// whole block, from the network too.
constexpr uint64_t kWrittenBlock = 4 << 20;
// Writers move forward at a few places at once.
constexpr size_t kBlocksInMemory = 6;

// A block that is written to again is sealed again, with a new nonce. For one thread at a time.
class EncryptedFile final : public FileCoding {
 public:
  EncryptedFile(File stored, KeyPtr key) : stored_(std::move(stored)), key_(std::move(key)) {
    const uint64_t stored_size = stored_.size();
    if (stored_size == 0) return;
    const auto head = FrameHead::parse(stored_.read(0, kFrameHeadSize));
    const auto found = head ? Frames::of_file(head->length, stored_size) : std::nullopt;
    if (!found) damaged("{}: not a whole encrypted file", stored_.path());
    frames_.plain_size = found->plain_size;
    for (uint64_t block = 0; block < frames_.count(); ++block)
      sealed_lengths_.push_back(frames_.length(block));
  }

  uint64_t size() const override { return frames_.plain_size; }

  size_t read_some(uint64_t offset, std::span<char> buffer) override {
    size_t done = 0;
    while (done < buffer.size() && offset + done < size()) {
      const uint64_t at = offset + done;
      done += load(at / kWrittenBlock)
                  .bytes.copy(buffer.data() + done, buffer.size() - done, at % kWrittenBlock);
    }
    return done;
  }

  void write(uint64_t offset, std::string_view bytes) override {
    if (!bytes.empty() && offset + bytes.size() > size()) truncate(offset + bytes.size());
    while (!bytes.empty()) {
      PlainBlock& block = load(offset / kWrittenBlock);
      const uint64_t at = offset % kWrittenBlock;
      const size_t count = bytes.copy(&block.bytes[at], block.bytes.size() - at);
      block.is_changed = true;
      bytes.remove_prefix(count);
      offset += count;
    }
  }

  void truncate(uint64_t new_size) override {
    // What is cut off must not come back when the file grows again.
    if (new_size < size() && new_size % kWrittenBlock > 0) {
      PlainBlock& last = load(new_size / kWrittenBlock);
      last.bytes.resize(new_size % kWrittenBlock);
      last.is_changed = true;
    }
    frames_.plain_size = new_size;
    sealed_lengths_.resize(frames_.count());
    blocks_.remove_if([&](const PlainBlock& block) { return block.number >= frames_.count(); });
  }

  void flush() override {
    for (PlainBlock& block : blocks_) seal_if_changed(block);
    for (uint64_t number = 0; number < frames_.count(); ++number) {
      if (sealed_lengths_[number] != frames_.length(number)) seal_if_changed(load(number));
    }
    stored_.write(frames_.trailer_start(), kFramesTrailer);
    stored_.truncate(frames_.trailer_start() + kFramesTrailer.size());
  }

 private:
  struct PlainBlock {
    uint64_t number;
    std::string bytes;
    bool is_changed = false;
  };

  // Valid until the next call.
  PlainBlock& load(uint64_t number) {
    auto found = std::ranges::find(blocks_, number, &PlainBlock::number);
    if (found == blocks_.end()) {
      if (blocks_.size() == kBlocksInMemory) {
        seal_if_changed(blocks_.back());
        blocks_.pop_back();
      }
      found = blocks_.insert(blocks_.begin(), {number, unseal(number)});
    }
    blocks_.splice(blocks_.begin(), blocks_, found);
    found->bytes.resize(frames_.length(number));
    return *found;
  }

  std::string unseal(uint64_t number) const {
    if (sealed_lengths_[number] == 0) return "";
    const uint64_t start = frames_.start(number);
    const auto head = FrameHead::parse(stored_.read(start, kFrameHeadSize)).value_or(FrameHead{});
    std::string bytes = stored_.read(start + kFrameHeadSize, sealed_lengths_[number]);
    if (head.length != bytes.size() ||
        !open_block(key_->bytes(), head, kNonceSize, [&](uint64_t) { return std::span(bytes); }))
      fail(EIO, "{}: changed while it was written", stored_.path());
    return bytes;
  }

  void seal_if_changed(PlainBlock& block) {
    FrameHead head{frames_.length(block.number), {}, {}};
    if (!block.is_changed && sealed_lengths_[block.number] == head.length) return;
    check_interrupt();
    head.nonce = random_block();
    sealed_.assign(block.bytes).resize(head.length);
    head.tag = seal_block(key_->bytes(), head.used_nonce(kNonceSize), sealed_);
    stored_.write(frames_.start(block.number), head.bytes());
    stored_.write(frames_.start(block.number) + kFrameHeadSize, sealed_);
    sealed_lengths_[block.number] = head.length;
    block.is_changed = false;
  }

  File stored_;
  KeyPtr key_;
  Frames frames_{kWrittenBlock, 0};
  std::vector<uint64_t> sealed_lengths_;  // Of each block on the disk; 0 for a hole.
  std::list<PlainBlock> blocks_;          // The last used first.
  std::string sealed_;
};

}  // namespace

File encrypted_if_keyed(File file, Context& context) {
  KeyPtr key = key_for_new_sets(context);
  if (!key) return file;
  return file.coded(std::make_shared<EncryptedFile>(file.coded(nullptr), std::move(key)));
}

}  // namespace shardfs
