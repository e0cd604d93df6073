#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "query/select.h"

namespace shardfs {

void append_member_name(std::string& out, const Dataset& set, Member member);
// Takes only what member_name() gives.
std::optional<Member> parse_member_name(const Dataset& set, std::string_view name);

// Distinct members in an order.
class Members {
 public:
  virtual ~Members() = default;

  virtual uint64_t size() const = 0;
  virtual Member at(uint64_t position) const = 0;
  virtual bool contains(Member member) const = 0;
};

// Works out a selection's members, and finds them again. The selection cuts it to its size.
class Formula {
 public:
  virtual ~Formula() = default;

  virtual Member at(uint64_t position) const = 0;
  virtual std::optional<uint64_t> position_of(Member member) const = 0;
};

// The members of a view: computed, which takes no memory, or stored one by one.
class Selection final : public Members {
 public:
  Selection() = default;
  // Samples 0 to count - 1.
  explicit Selection(uint64_t count) : size_(count) {}
  Selection(std::shared_ptr<const Formula> formula, uint64_t count, bool may_have_repeats)
      : size_(count), formula_(std::move(formula)), may_have_repeats_(may_have_repeats) {}

  uint64_t size() const override { return size_; }
  Member at(uint64_t position) const override {
    if (formula_) return formula_->at(position);
    if (samples_.empty()) return {static_cast<uint32_t>(position)};
    return {samples_[position], copies_.empty() ? 0 : copies_[position]};
  }
  bool contains(Member member) const override;
  uint64_t weight() const;
  bool may_have_repeats() const { return may_have_repeats_; }

  bool is_computed() const { return samples_.empty(); }
  // Only for a computed one.
  std::optional<uint64_t> position_of(Member member) const;

  // To store one: add() the members to an empty selection, then finish().
  void add(Member member);
  void finish();

 private:
  uint64_t size_ = 0;
  std::shared_ptr<const Formula> formula_;
  bool may_have_repeats_ = false;
  std::vector<uint32_t> samples_;
  std::vector<uint32_t> copies_;  // Empty without repeats.
  std::vector<bool> has_original_;
  std::vector<Member> sorted_repeats_;
};

// A selection's positions, sorted into numbered buckets. Each bucket keeps the selection's order.
class Partition {
 public:
  // Gives a sample's bucket. A number past the last leaves the sample out.
  using BucketOf = std::function<uint32_t(uint32_t sample)>;

  Partition(const Selection& selection, uint32_t bucket_count, const BucketOf& bucket_of);

  uint64_t size(uint32_t bucket) const { return starts_[bucket + 1] - starts_[bucket]; }
  uint32_t position(uint32_t bucket, uint64_t nth) const {
    return positions_[starts_[bucket] + nth];
  }
  uint64_t weight() const { return (starts_.size() + positions_.size()) * sizeof(uint32_t); }

 private:
  std::vector<uint32_t> starts_;
  std::vector<uint32_t> positions_;
};

// One bucket's members. `selection` and `bucket_of` are those that made the partition.
std::shared_ptr<const Members> bucket_members(std::shared_ptr<const Selection> selection,
                                              std::shared_ptr<const Partition> partition,
                                              Partition::BucketOf bucket_of, uint32_t bucket);

}  // namespace shardfs
