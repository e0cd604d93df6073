#pragma once

#include <ctime>
#include <exception>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>

#include "formats/common/shard_writer.h"

struct archive;
struct archive_entry;

namespace shardfs {

// Writes a POSIX tar with libarchive. Its first member carries the recorded schema.
class TarOutput {
 public:
  TarOutput(ByteSink& file, std::string recorded_schema);
  TarOutput(const TarOutput&) = delete;
  TarOutput& operator=(const TarOutput&) = delete;
  ~TarOutput();

  void add_file(const std::string& name, std::initializer_list<std::string_view> contents);
  void finish();

 private:
  void write_header(const std::string& name, mode_t mode, uint64_t size);
  void check(int64_t result) const;

  ByteSink& file_;
  std::string unwritten_schema_;
  time_t now_ = ::time(nullptr);
  bool is_abandoned_ = false;
  std::exception_ptr failure_;
  std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry_;
  std::unique_ptr<archive, int (*)(archive*)> tar_;
};

}  // namespace shardfs
