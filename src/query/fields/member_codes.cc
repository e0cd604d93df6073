#include "query/fields/member_codes.h"

#include "query/fields/field_probes.h"
#include "query/fields/text_ranks.h"

namespace shardfs {
namespace {

CodedColumn code_values(const Catalog& catalog, size_t column, const RisingSamples& samples) {
  const Column& described = catalog.column(column);
  CodedColumn::Builder builder(field_label(catalog.set(), described), described.type,
                               samples.size());
  const FieldReading reading = catalog.reading(column, samples, catalog.progress());
  reading.in_stretches([&](uint64_t first, uint64_t end) {
    CodedColumn::Feeder feeder(builder);
    reading.read(
        first, end, [&](uint64_t place, const ValueView& value) { feeder.add(place, value); },
        failing_for(described));
    feeder.flush();
  });
  return builder.finish();
}

CodedColumn code_places(const Catalog& catalog, size_t column, const RisingSamples& samples,
                        CodeUse use) {
  const TextProbe probe = catalog.column(column).type == Type::kString
                              ? probe_text(catalog, column, samples)
                              : TextProbe();
  if (probe.is_bulky && use == CodeUse::kLikeness) return number_texts(catalog, column, samples);
  // Decimals sort by their values, which takes the texts.
  if (probe.is_bulky && !probe.may_be_numbers) return rank_texts(catalog, column, samples);
  return code_values(catalog, column, samples);
}

}  // namespace

std::shared_ptr<const CodedColumn> codes_among(const Catalog& catalog, size_t column,
                                               const Selection& members, CodeUse use) {
  if (catalog.is_worth_coding(column, members.size(), true))
    return catalog.field_of(column, members);
  const RisingSamples samples(members, catalog.set());
  const auto codes = std::make_shared<CodedColumn>(code_places(catalog, column, samples, use));
  if (samples.size() < catalog.set().size()) codes->number_by(samples.as_list());
  return codes;
}

MemberValues::MemberValues(const Catalog& catalog, size_t column, const Selection& members,
                           const RisingSamples& samples)
    : column_(catalog.column(column)),
      samples_(samples),
      codes_(catalog.is_worth_coding(column, samples.size()) ? catalog.field_of(column, members)
                                                             : nullptr),
      reading_(catalog.reading(column, samples, catalog.progress())) {}

void MemberValues::read(uint64_t first, uint64_t end, const ValueSink& sink) const {
  if (!codes_) return reading_.read(first, end, sink, failing_for(column_));
  InterruptPoll poll;
  for (uint64_t place = first; place < end; ++place) {
    poll();
    const uint32_t code = codes_->code(samples_[place]);
    if (code != CodedColumn::kNoCode) sink(place, codes_->value(code));
  }
}

void MemberValues::read_all(const ValueSink& sink) const {
  reading_.in_stretches([&](uint64_t first, uint64_t end) { read(first, end, sink); });
}

void stream_field(const Catalog& catalog, size_t column, const RisingSamples& samples,
                  const ValueSink& sink, const RangeTest& matters) {
  const FieldReading reading = catalog.reading(column, samples, catalog.progress());
  reading.in_stretches([&](uint64_t first, uint64_t end) {
    reading.read(first, end, sink, failing_for(catalog.column(column)), matters);
  });
}

}  // namespace shardfs
