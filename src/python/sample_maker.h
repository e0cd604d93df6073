#pragma once

#include <nanobind/nanobind.h>

#include <span>
#include <string_view>
#include <vector>

#include "reader/row_feed.h"
#include "shardfs/schema.h"

namespace shardfs::python {

// Any bytes become a str, as in os.fsdecode().
nanobind::object text_object(std::string_view text);

// Turns rows into Python's objects. Each array is a copy, which its user may change.
class SampleMaker {
 public:
  explicit SampleMaker(const Schema& schema);

  nanobind::dict sample(FedRow row) const;
  nanobind::dict columns(std::span<const FedRow> rows) const;

 private:
  nanobind::object column_of(std::span<const FedRow> rows, size_t column) const;

  std::vector<Column> columns_;
  std::vector<nanobind::object> keys_;
};

}  // namespace shardfs::python
