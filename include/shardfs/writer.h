#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "shardfs/error.h"
#include "shardfs/schema.h"

namespace shardfs {

// In bytes, and fixed when a set is created.
struct WriterOptions {
  uint64_t shard_size = uint64_t{1} << 30;    // A new shard starts once this much is written.
  uint64_t page_size = uint64_t{32} << 20;    // Bounds one row: 32 KiB to 256 MiB.
  uint64_t header_size = uint64_t{16} << 20;  // Bounds the number of pages: 16 KiB to 128 MiB.
};

// One atomic commit. It holds the set's writer lock until commit() or destruction; without
// commit(), the set stays as it was. All methods throw Error.
class Writer {
 public:
  static Writer create(const std::filesystem::path& set, const Schema& schema,
                       const WriterOptions& options = {});
  static Writer append(const std::filesystem::path& set);

  Writer(Writer&&) noexcept;
  Writer& operator=(Writer&&) noexcept;
  ~Writer();

  const Schema& schema() const;

  // A row that does not fit the schema or a page throws, and the writer stays usable.
  // Any other failure abandons the commit.
  void add(const Row& row);

  // Returns once the rows are durable.
  void commit();

 private:
  struct State;
  explicit Writer(std::unique_ptr<State> state);
  State& state() const;

  std::unique_ptr<State> state_;
};

}  // namespace shardfs
