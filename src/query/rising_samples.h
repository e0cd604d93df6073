#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "query/selection.h"

namespace shardfs {

// Distinct samples in the set's order. A sample's number among them is its place.
class RisingSamples {
 public:
  // From `first` to before `end`.
  RisingSamples(uint64_t first, uint64_t end) : first_(first), size_(end - first) {}
  explicit RisingSamples(std::vector<uint32_t> rising);
  // Those of the members. It keeps the reference.
  RisingSamples(const Selection& members, const Dataset& set);

  uint64_t size() const { return size_; }
  uint32_t operator[](uint64_t place) const {
    if (list_) return (*list_)[place];
    return members_ != nullptr ? members_->at(place).sample : first_ + place;
  }
  // Those of the members that these were made from whose flag, by place, is not 0. It is not
  // finished.
  Selection members_with(const Selection& members, const std::vector<uint8_t>& flags) const;
  std::shared_ptr<const std::vector<uint32_t>> as_list() const;

 private:
  uint64_t first_ = 0;
  uint64_t size_ = 0;
  const Selection* members_ = nullptr;  // If they are in order already.
  std::shared_ptr<const std::vector<uint32_t>> list_;
};

// Gives the samples in pieces for Dataset::read_values(), on all cores. Each piece has its number
// and the place of its first sample, and its tags count from 0.
using PieceVisitor =
    std::function<void(size_t task, uint64_t first, const std::vector<WantedSample>&)>;
void visit_in_tasks(const RisingSamples& samples, const PieceVisitor& visit);

}  // namespace shardfs
