#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "dataset/bulk/ordered_rows.h"
#include "ingest/copy.h"
#include "ingest/edits/input_reader.h"

namespace shardfs {

// The samples of a copy, less its drops and with its edits, for any format to write.
class CopiedRows final : public RowSource {
 public:
  // Reads the request's lists and tables, and counts in the report what they do. Throws if the
  // copy is not fit to replace the request's old set.
  CopiedRows(const Dataset& source, CopyRequest& request, Report& report);

  const Schema& schema() const { return schema_; }
  // The source's, as far as they still hold.
  const SourceFeatures& features() const { return features_; }
  // Throws, and names each column that wants a default, if any value is absent.
  void require_all_values() const;
  // Whether the rows' sizes are only estimates, which measure() then replaces.
  bool is_estimated() const { return is_estimated_; }
  void measure();

  uint64_t size() const override { return request_.samples.size(); }
  uint64_t bytes_of(uint64_t row) const override { return sizes_[row]; }
  uint64_t largest_record() const override { return largest_; }
  bool is_parallel() const override { return true; }
  std::vector<uint64_t> spread_rows(uint64_t count) const override;
  void read(uint64_t first, uint64_t end, const Sink& sink) const override;
  void read_cells(uint64_t first, uint64_t end, const CellSink& sink) const override;
  void read_columns(uint64_t first, uint64_t end, std::span<const size_t> columns,
                    const CellSink& sink) const override;

 private:
  void add_columns(InputReader& inputs);
  void drop(InputReader& inputs, Report& report);
  void update(InputReader& inputs);
  void renumber(Report& report);
  void survey(Report& report);
  void choose_features();
  bool may_estimate() const;
  bool try_estimate();
  void adopt_sizes();
  // These rows in the order in which the source reads fastest.
  std::vector<uint32_t> rows_in_reading_order(uint64_t first, uint64_t end) const;
  // Calls body(row, cells) in order, with a cell for each column of `edited_`.
  template <typename Body>
  void for_each_row(uint64_t first, uint64_t end, const Body& body) const;
  // Adds the sample's name to a refusal.
  template <typename Body>
  void for_sample(uint32_t sample, const Body& body) const;

  const Dataset& source_;
  CopyRequest& request_;
  Schema schema_;
  SourceFeatures features_;
  Delta updates_;
  std::map<std::string, Value, std::less<>> labels_;  // By class, where it renumbers.
  // Both have the source's samples and the copy's columns. The second has the two above as well.
  DatasetPtr unedited_;
  DatasetPtr edited_;
  std::shared_ptr<OrderedRows> ordered_;  // Of `edited_`. All ranges share it.
  std::vector<uint32_t> sizes_;
  uint64_t largest_ = 0;
  bool is_estimated_ = false;
};

}  // namespace shardfs
