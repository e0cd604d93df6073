#include "query/formulas.h"

#include <memory>
#include <optional>
#include <utility>

#include "query/mix_order.h"

namespace shardfs {
namespace {

class SliceFormula final : public Formula {
 public:
  SliceFormula(Selection from, uint64_t first, uint64_t stride)
      : from_(std::move(from)), first_(first), stride_(stride) {}

  Member at(uint64_t position) const override { return from_.at(first_ + position * stride_); }
  std::optional<uint64_t> position_of(Member member) const override {
    const auto before = from_.position_of(member);
    if (!before || *before < first_ || (*before - first_) % stride_ != 0) return std::nullopt;
    return (*before - first_) / stride_;
  }

 private:
  Selection from_;
  uint64_t first_;
  uint64_t stride_;
};

class MixFormula final : public Formula {
 public:
  MixFormula(Selection from, uint64_t seed) : from_(std::move(from)), order_(from_.size(), seed) {}

  Member at(uint64_t position) const override { return from_.at(order_.item_at(position)); }
  std::optional<uint64_t> position_of(Member member) const override {
    const auto before = from_.position_of(member);
    if (!before) return std::nullopt;
    return order_.position_of(*before);
  }

 private:
  Selection from_;
  MixOrder order_;
};

class PaddingFormula final : public Formula {
 public:
  explicit PaddingFormula(Selection from) : from_(std::move(from)) {}

  Member at(uint64_t position) const override {
    return {from_.at(position % from_.size()).sample,
            static_cast<uint32_t>(position / from_.size())};
  }
  std::optional<uint64_t> position_of(Member member) const override {
    const auto before = from_.position_of({member.sample});
    if (!before) return std::nullopt;
    return member.copy * from_.size() + *before;
  }

 private:
  Selection from_;
};

}  // namespace

Selection computed_slice(const Selection& from, uint64_t first, uint64_t stride, uint64_t count) {
  return {std::make_shared<SliceFormula>(from, first, stride), count, from.may_have_repeats()};
}

Selection computed_mix(const Selection& from, uint64_t seed) {
  return {std::make_shared<MixFormula>(from, seed), from.size(), from.may_have_repeats()};
}

Selection computed_padding(const Selection& from, uint64_t size) {
  return {std::make_shared<PaddingFormula>(from), size, size > from.size()};
}

}  // namespace shardfs
