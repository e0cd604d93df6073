#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/interrupt.h"
#include "dataset/dataset.h"

namespace shardfs {

// A sample in a view, by position. `copy` counts the repeats that @even and @blend add.
struct Member {
  uint32_t sample = 0;
  uint32_t copy = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): Clang 14 flags the 0 in the code that it generates.
  auto operator<=>(const Member&) const = default;
};

// The column of a table that holds samples' names.
constexpr std::string_view kSampleKey = "sample";

// 00000042, or 00000042+1.
std::string member_name(const Dataset& set, Member member);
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

// Of members in the set's order, the position of the first that is not before the sample.
uint64_t position_from(const Members& members, uint64_t sample);

// Works out a selection's members, and finds them again. The selection cuts it to its size.
struct Formula {
  std::function<Member(uint64_t position)> at;
  std::function<std::optional<uint64_t>(Member member)> position_of;
  // No repeat of the sample has a higher `copy`. It is empty if there are no repeats.
  std::function<uint32_t(uint32_t sample)> last_copy = {};
  uint64_t weight = 0;  // Of the tables that it keeps, in bytes.
};

// The members of a view: computed, which takes little memory, or stored one by one.
class Selection final : public Members {
 public:
  // A loop over the members can be interrupted.
  struct Walker {
    const Selection* selection;
    uint64_t position;

    Member operator*() const { return selection->at(position); }
    void operator++() {
      if (++position % 16384 == 0) check_interrupt();
    }
    bool operator==(const Walker&) const = default;
  };

  Selection() = default;
  // Samples 0 to count - 1.
  explicit Selection(uint64_t count) : size_(count) {}
  // Distinct samples, in that order. It is not finished.
  explicit Selection(std::vector<uint32_t> samples)
      : size_(samples.size()), samples_(std::move(samples)) {}
  Selection(Formula formula, uint64_t count)
      : size_(count),
        formula_(std::make_shared<Formula>(std::move(formula))),
        may_have_repeats_(formula_->last_copy != nullptr) {}

  uint64_t size() const override { return size_; }
  Member at(uint64_t position) const override {
    if (formula_) return formula_->at(position);
    if (samples_.empty()) return {static_cast<uint32_t>(position)};
    return {samples_[position], copies_.empty() ? 0 : copies_[position]};
  }
  bool contains(Member member) const override;
  Walker begin() const { return {this, 0}; }
  Walker end() const { return {this, size_}; }
  uint64_t weight() const;
  bool may_have_repeats() const { return may_have_repeats_; }

  bool is_computed() const { return samples_.empty(); }
  // These three are only for a computed one.
  std::optional<uint64_t> position_of(Member member) const;
  // The highest `copy` that the sample has here, or 0.
  uint32_t last_copy(uint32_t sample) const;
  // `count` of its members, which `picked` works out with more tables, if it has any.
  Selection pick(Formula picked, uint64_t count) const;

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

  std::span<const uint32_t> positions(uint32_t bucket) const {
    return {positions_.data() + starts_[bucket], positions_.data() + starts_[bucket + 1]};
  }
  uint64_t weight() const { return (starts_.size() + positions_.size()) * sizeof(uint32_t); }

 private:
  std::vector<uint32_t> starts_;
  std::vector<uint32_t> positions_;
};

// One bucket's members. `selection` and `bucket_of` are those that made the partition.
class Bucket final : public Members {
 public:
  Bucket(std::shared_ptr<const Selection> selection, std::shared_ptr<const Partition> partition,
         Partition::BucketOf bucket_of, uint32_t bucket)
      : selection_(std::move(selection)),
        partition_(std::move(partition)),
        bucket_of_(std::move(bucket_of)),
        bucket_(bucket) {}

  uint64_t size() const override { return partition_->positions(bucket_).size(); }
  Member at(uint64_t position) const override {
    return selection_->at(partition_->positions(bucket_)[position]);
  }
  bool contains(Member member) const override {
    return selection_->contains(member) && bucket_of_(member.sample) == bucket_;
  }

 private:
  std::shared_ptr<const Selection> selection_;
  std::shared_ptr<const Partition> partition_;
  Partition::BucketOf bucket_of_;
  uint32_t bucket_;
};

}  // namespace shardfs
