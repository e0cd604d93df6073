#include "arrow_module/reading.h"

#include <arrow/util/decimal.h>
#include <arrow/util/float16.h>

#include <algorithm>
#include <stdexcept>

namespace shardfs::columnar {

void check(const arrow::Status& status) {
  if (status.ok()) return;
  if (status.IsOutOfMemory()) {
    // The system's own lack of memory says nothing about the file.
    if (status.message().find("cap") == std::string::npos) throw std::bad_alloc();
    throw std::length_error(status.message());
  }
  if (status.IsNotImplemented()) throw std::invalid_argument(status.message());
  throw std::runtime_error(status.message());
}

void require(bool holds, const char* damage) {
  if (!holds) throw std::runtime_error(damage);
}

std::string_view Memory::copy(std::string_view text) {
  constexpr size_t kStep = 16 << 10;
  if (text.size() > spare_.size()) {
    const BufferPtr more = checked(arrow::AllocateBuffer(std::max(text.size(), kStep), pool()));
    keep(more);
    spare_ = {more->mutable_data_as<char>(), static_cast<size_t>(more->size())};
  }
  const std::string_view copied(spare_.data(), text.size());
  std::ranges::copy(text, spare_.begin());
  spare_ = spare_.subspan(text.size());
  return copied;
}

BufferPtr Memory::read(const Input& file, Extent extent) {
  require(extent.offset <= file.size && extent.length <= file.size - extent.offset,
          "it points past its own end");
  BufferPtr bytes = checked(arrow::AllocateBuffer(extent.length, pool()));
  file.read(extent.offset, {bytes->mutable_data_as<char>(), extent.length});
  return bytes;
}

void EntryBuilder::check_size() const {
  if (entries.bytes() + memory_->used() > kMaxDecodedBytes) throw std::length_error("entries");
}

void EntryBuilder::add_half(uint16_t bits) {
  add_number(arrow::util::Float16::FromBits(bits).ToFloat());
}

void EntryBuilder::add_decimal(std::string_view big_endian) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(big_endian.data());
  add_copy(checked(arrow::Decimal256::FromBigEndian(bytes, big_endian.size())).ToIntegerString());
}

void EntryBuilder::add_little_endian_decimal(std::string_view bytes) {
  add_decimal(std::string(bytes.rbegin(), bytes.rend()));
}

Entries EntryBuilder::finish() {
  if (!entries.texts.empty()) {
    entries.owner = memory_;
    entries.owned_bytes = memory_->used();
  }
  return std::move(entries);
}

int64_t most_rows_of_run(const Field& root) {
  return std::clamp<int64_t>((4 << 20) / std::max(root.end_leaf, 1U), 256, 64 << 10);
}

InputWindow::InputWindow(const Input& file, Extent extent, Memory& memory)
    : file_(file), extent_(extent), memory_(memory) {
  require(extent.offset <= file.size && extent.length <= file.size - extent.offset,
          "it points past its own end");
}

int64_t InputWindow::available(int64_t wanted) const {
  return std::clamp<int64_t>(wanted, 0, extent_.length - position_);
}

arrow::Status InputWindow::Seek(int64_t position) {
  require(position >= 0 && static_cast<uint64_t>(position) <= extent_.length,
          "a buffer lies outside its batch");
  position_ = position;
  return {};
}

arrow::Result<std::string_view> InputWindow::Peek(int64_t length) {
  peeked_.resize(available(length));
  peeked_at_ = position_;
  file_.read(file_offset(), peeked_);
  return std::string_view(peeked_);
}

arrow::Result<int64_t> InputWindow::Read(int64_t length, void* out) {
  std::span rest(static_cast<char*>(out), available(length));
  const auto count = static_cast<int64_t>(rest.size());
  size_t known = 0;
  if (position_ >= peeked_at_ && position_ - peeked_at_ < std::ssize(peeked_)) {
    known = peeked_.copy(rest.data(), rest.size(), position_ - peeked_at_);
  }
  file_.read(file_offset() + known, rest.subspan(known));
  position_ += count;
  return count;
}

arrow::Result<BufferPtr> InputWindow::Read(int64_t length) {
  if (is_ending_) {
    position_ += available(length);
    extent_.length = position_;
  }
  BufferPtr bytes = checked(arrow::AllocateBuffer(available(length), memory_.pool()));
  checked(Read(bytes->size(), bytes->mutable_data()));
  return bytes;
}

}  // namespace shardfs::columnar
