#pragma once

// What the readers of Parquet and of Arrow files share.

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <arrow/result.h>
#include <arrow/table.h>  // Without it, clang-tidy takes Arrow's Table for a misplaced one of ours.
#include <arrow/type_fwd.h>

#include <cstring>

#include "arrow_module/recycling_pool.h"
#include "formats/arrow/module.h"

namespace shardfs::columnar {

using BufferPtr = std::shared_ptr<arrow::Buffer>;

// Throws as module.h says.
void check(const arrow::Status& status);
void require(bool holds, const char* damage);

template <typename T>
T checked(arrow::Result<T> result) {
  check(result.status());
  return result.MoveValueUnsafe();
}

template <typename T>
T load(const void* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// The memory of one decoding, which ends at kMaxDecodedBytes.
class Memory {
 public:
  arrow::MemoryPool* pool() { return &capped_; }
  uint64_t used() const { return capped_.bytes_allocated(); }
  // Until this is destroyed.
  void keep(std::shared_ptr<const void> object) { kept_.push_back(std::move(object)); }
  std::string_view copy(std::string_view text);
  BufferPtr read(const Input& file, FileExtent extent);

 private:
  arrow::ProxyMemoryPool counted_{recycling_pool()};
  arrow::CappedMemoryPool capped_{&counted_, kMaxDecodedBytes};
  std::vector<std::shared_ptr<const void>> kept_;
  std::span<char> spare_;
};

// Gathers a leaf's values in the form that its kind has.
class EntryBuilder {
 public:
  Memory& memory() { return *memory_; }
  void check_size() const;
  template <typename T>
  void add_number(T number) {
    entries.numbers.append(reinterpret_cast<const char*>(&number), sizeof number);
  }
  void add_half(uint16_t bits);
  void add_decimal(std::string_view big_endian);
  void add_little_endian_decimal(std::string_view bytes);
  void add_copy(std::string_view text) { entries.texts.push_back(memory_->copy(text)); }
  Entries finish();

  Entries entries;

 private:
  std::shared_ptr<Memory> memory_ = std::make_shared<Memory>();
};

// The most rows of a run, so that one run of each leaf fits in memory.
int64_t most_rows_of_run(const Field& root);

// A part of an Input, for Arrow to read on one thread.
class InputWindow final : public arrow::io::RandomAccessFile {
 public:
  InputWindow(const Input& file, FileExtent extent, Memory& memory);

  // Makes the next read give nothing, and the window end where it does. Arrow skips by reading.
  void end_at_next_read() { is_ending_ = true; }
  uint64_t file_offset() const { return extent_.offset + position_; }
  // After Arrow has read a page, these are its header and its body.
  std::string_view last_peeked() const { return peeked_; }
  BufferPtr take_last_read() { return std::move(last_read_); }

  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }
  arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Result<int64_t> GetSize() override { return static_cast<int64_t>(extent_.length); }
  arrow::Status Seek(int64_t position) override;
  arrow::Result<std::string_view> Peek(int64_t length) override;
  arrow::Result<int64_t> Read(int64_t length, void* out) override;
  arrow::Result<BufferPtr> Read(int64_t length) override;

 private:
  int64_t available(int64_t wanted) const;

  const Input& file_;
  FileExtent extent_;
  Memory& memory_;
  int64_t position_ = 0;
  bool is_ending_ = false;
  std::string peeked_;
  int64_t peeked_at_ = 0;
  BufferPtr last_read_;
};

// The type without its extension.
const arrow::DataType& storage_of(const arrow::DataType& type);
// The type of the values, however they are encoded.
const arrow::DataType& values_of(const arrow::DataType& type);
// The name, and what the type says: no children and no levels.
Field describe_field(const arrow::Field& field);
// Fills in `empty_at` and the leaves' numbers below `field`, and appends the leaves.
void number_leaves(Field& field, std::vector<const Field*>& leaves);
// Less Arrow's own.
KeyValues to_metadata(const arrow::KeyValueMetadata* pairs);

}  // namespace shardfs::columnar
