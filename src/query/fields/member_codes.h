#pragma once

#include <memory>

#include "query/fields/catalog.h"

namespace shardfs {

// What a step asks of codes.
enum class CodeUse : uint8_t {
  kLikeness,  // Equal values have equal codes.
  kOrder,     // Besides, codes rise with the values.
};

// Like Catalog::field_of(), but only the members may be asked about, and the codes of bulky text
// have no values. So it may read the members alone, and never holds their documents.
std::shared_ptr<const CodedColumn> codes_among(const Catalog& catalog, size_t column,
                                               const Selection& members, CodeUse use);

// Gives a field of a view's members, from its codes where those are the cheaper way. `samples` are
// the members'. It keeps the references, and throws if a value is damaged. Thread-safe.
class MemberValues {
 public:
  MemberValues(const Catalog& catalog, size_t column, const Selection& members,
               const RisingSamples& samples);

  const FieldReading& reading() const { return reading_; }
  // Gives the values from place `first` to before `end`, in order, less the absent ones.
  void read(uint64_t first, uint64_t end, const ValueSink& sink) const;
  // Gives all of them, from several threads.
  void read_all(const ValueSink& sink) const;

 private:
  const Column& column_;
  const RisingSamples& samples_;
  std::shared_ptr<const CodedColumn> codes_;
  FieldReading reading_;
};

// Reads the samples' values, and gives each with its place, from several threads. Throws if one is
// damaged. `matters` is as for FieldReading.
void stream_field(const Catalog& catalog, size_t column, const RisingSamples& samples,
                  const ValueSink& sink, const RangeTest& matters = {});

}  // namespace shardfs
