#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "dataset/dataset.h"

namespace shardfs {

// For a cursor that adds scalars of its own to another set's columns, and leaves the blobs alone.
class ForwardingCursor : public Cursor {
 public:
  ForwardingCursor(const Dataset& set, const Dataset& inner_set)
      : Cursor(set, true), inner_(inner_set.cursor()) {}

  std::span<const ValueView> scalars(uint64_t sample) override { return inner_->scalars(sample); }
  void verify(uint64_t sample) override { inner_->verify(sample); }
  uint64_t stored_size(uint64_t sample, size_t column) override {
    return inner_->stored_size(sample, column);
  }
  std::string_view read_bytes(uint64_t sample, size_t column, uint64_t offset,
                              uint64_t length) override {
    return inner_->read_bytes(sample, column, offset, length);
  }
  bool is_packed(uint64_t sample, size_t column) override {
    return inner_->is_packed(sample, column);
  }
  std::string_view peek(uint64_t sample, size_t column, uint64_t length) override {
    return inner_->peek(sample, column, length);
  }
  uint64_t sample_size(uint64_t sample) override { return inner_->sample_size(sample); }

 protected:
  Cursor& inner() { return *inner_; }

 private:
  std::unique_ptr<Cursor> inner_;
};

}  // namespace shardfs
