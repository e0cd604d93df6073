#include "formats/streams/compressed/block_pool.h"

#include <algorithm>
#include <chrono>

#include "base/fail.h"
#include "base/interrupt.h"
#include "base/text.h"

namespace shardfs {
namespace {

constexpr uint64_t kRestartPoints = 512;  // Each takes 86 KiB.

std::shared_ptr<const BlockPool::DecodedBlock> next_block(Decompressor& decompressor) {
  auto block = std::make_shared<BlockPool::DecodedBlock>();
  block->bytes.resize(BlockPool::kBlockSize);
  size_t filled = 0;
  try {
    filled = decompressor.read(block->bytes);
    // A short block is the last, and this throws if a fault ended it.
    if (filled < block->bytes.size()) decompressor.read(std::span(block->bytes).subspan(filled));
  } catch (const DataError& error) {
    block->fault = error;
    block->is_corrupt = error.kind() == Error::Kind::kDamaged && !decompressor.is_cut_short();
  }
  block->bytes.resize(filled);
  block->bytes.shrink_to_fit();
  return block;
}

}  // namespace

// A third of the memory is for the newest blocks, and the rest for the two that each lane holds.
BlockPool::BlockPool(uint64_t compressed_bytes, size_t scanners, uint64_t memory)
    : restart_spacing_(std::max<uint64_t>(compressed_bytes / kRestartPoints, 64 << 10)),
      idle_lanes_(std::max(memory / 3 / kBlockSize, scanners)),
      blocks_(memory / 3) {}

std::shared_ptr<const BlockPool::DecodedBlock> BlockPool::find(const ByteSource& file,
                                                               uint64_t number) {
  const std::lock_guard lock(mutex_);
  return find({&file, number});
}

// Each round decodes one block, so that threads that want neighbours share one decompressor.
std::shared_ptr<const BlockPool::DecodedBlock> BlockPool::get(const ByteSource& file,
                                                              Compression compression,
                                                              uint64_t number,
                                                              const BlockListener& on_jump) {
  while (true) {
    check_interrupt();
    std::unique_lock lock(mutex_);
    if (auto block = find({&file, number})) return block;
    const size_t lanes_before = lanes_.size();
    const auto lane = nearest_lane({&file, number}, compression);
    // A pass in order never starts a decompressor far before the block that it wants.
    if (on_jump && lanes_.size() > lanes_before && number > lane->next.second + 1)
      jumped_in_.insert(&file);
    const bool is_heard = on_jump && jumped_in_.contains(&file);
    if (!lane->decompressor) {
      // By the system clock, as ThreadSanitizer does not know the call that takes another.
      has_advanced_.wait_until(lock, std::chrono::system_clock::now() + kWaitSlice);
      continue;
    }
    const BlockAddress place = lane->next;
    auto decompressor = std::move(lane->decompressor);
    lock.unlock();
    std::shared_ptr<const DecodedBlock> block;
    try {
      block = next_block(*decompressor);
      if (is_heard && !block->fault) on_jump(place.second, *block);
      lock.lock();
      keep(place, block, *decompressor);
    } catch (...) {
      if (!lock) lock.lock();
      lanes_.erase(lane);
      throw;
    }
    if (block->bytes.size() == kBlockSize) {
      *lane = {{&file, place.second + 1}, std::move(decompressor), {block, lane->behind[0]}};
      lanes_.splice(lanes_.begin(), lanes_, lane);
    } else {
      lanes_.erase(lane);
    }
    size_t idle = 0;
    lanes_.remove_if(
        [&](const DecoderLane& other) { return other.decompressor && ++idle > idle_lanes_; });
    has_advanced_.notify_all();
    if (place.second == number) return block;
  }
}

std::shared_ptr<const BlockPool::DecodedBlock> BlockPool::find(BlockAddress place) {
  const auto end = ends_.find(place.first);
  if (end != ends_.end() && place.second > end->second.first) return end->second.second;
  if (const auto* block = blocks_.find(place)) return *block;
  for (const DecoderLane& lane : lanes_) {
    if (lane.next.first != place.first || lane.next.second <= place.second) continue;
    const uint64_t age = lane.next.second - 1 - place.second;
    if (age < lane.behind.size() && lane.behind[age]) return lane.behind[age];
  }
  return nullptr;
}

// The one with the least to decode before `place`, which may be a new one.
std::list<BlockPool::DecoderLane>::iterator BlockPool::nearest_lane(BlockAddress place,
                                                                    Compression compression) {
  auto restart = restarts_.upper_bound(place);
  const bool can_restart = restart != restarts_.begin() && (--restart)->first.first == place.first;
  const BlockAddress start = can_restart ? restart->first : BlockAddress(place.first, 0);
  auto nearest = lanes_.end();
  for (auto lane = lanes_.begin(); lane != lanes_.end(); ++lane) {
    const auto [file, next] = lane->next;
    if (file != place.first || next < start.second || next > place.second) continue;
    if (nearest == lanes_.end() || next > nearest->next.second) nearest = lane;
  }
  if (nearest != lanes_.end()) return nearest;
  lanes_.push_front({start, can_restart ? restart->second->copy()
                                        : Decompressor::open(*place.first, compression)});
  return lanes_.begin();
}

void BlockPool::keep(BlockAddress place, std::shared_ptr<const DecodedBlock> block,
                     const Decompressor& decompressor) {
  if (block->bytes.size() < kBlockSize) {
    ends_[place.first] = {place.second, std::make_shared<DecodedBlock>(
                                            DecodedBlock{"", block->fault, block->is_corrupt})};
  } else {
    auto last = restarts_.upper_bound({place.first, UINT64_MAX});
    const bool has_restart = last != restarts_.begin() && (--last)->first.first == place.first;
    const uint64_t due = (has_restart ? last->second->consumed() : 0) + restart_spacing_;
    if (auto copy = decompressor.consumed() >= due ? decompressor.copy() : nullptr)
      restarts_.emplace(BlockAddress(place.first, place.second + 1), std::move(copy));
  }
  blocks_.put(place, std::move(block), kBlockSize);
}

}  // namespace shardfs
