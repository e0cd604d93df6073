#include "shardfs/reader.h"

#include "base/fail.h"
#include "dataset/schema.h"
#include "formats/mindrecord/read/row_reader.h"

namespace shardfs {

Reader::Reader(const std::filesystem::path& set) : set_(ShardSet::open({set.string()})) {}

const Schema& Reader::schema() const { return set_->schema(); }

uint64_t Reader::size() const { return set_->size(); }

Row Reader::row(uint64_t sample) const { return RowReader(*set_).row(sample); }

Value Reader::value(uint64_t sample, std::string_view column) const {
  const size_t position =
      in_context(set_->name().path(), [&] { return require_column(schema(), column); });
  return copy_of(RowReader(*set_).value(sample, position));
}

uint64_t Reader::name_of(uint64_t sample) const {
  if (sample >= size())
    fail(ERANGE, "{}: no sample {}; the set has {}", set_->path(), sample, size());
  return set_->name_of(sample);
}

std::optional<uint64_t> Reader::find(uint64_t name) const {
  if (name > UINT32_MAX) return std::nullopt;
  return set_->find(name);
}

}  // namespace shardfs
