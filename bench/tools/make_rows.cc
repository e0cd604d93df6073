// Writes a set of tiny rows with the columns that `shardfs pack` gives a folder of classes.
// Ten million real files would take far longer to make than to measure.

#include <fmt/format.h>

#include <cstdint>
#include <exception>
#include <iostream>
#include <string>

#include "shardfs/writer.h"

namespace {

constexpr int64_t kClasses = 10;

void write_set(const std::string& set, int64_t rows) {
  using shardfs::Type;
  const shardfs::Schema schema{.columns = {{"data", Type::kBytes},
                                           {"file_name", Type::kString},
                                           {"class_name", Type::kString},
                                           {"label", Type::kInt32}},
                               .index = {"file_name", "class_name", "label"}};
  auto writer = shardfs::Writer::create(set, schema);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t label = row % kClasses;
    writer.add({fmt::format("sample {:08}\n", row), fmt::format("{}/{:08}.txt", label, row),
                std::to_string(label), label});
  }
  writer.commit();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: make_rows SET ROWS\n";
    return 2;
  }
  write_set(argv[1], std::stoll(argv[2]));
  return 0;
} catch (const std::exception& error) {
  std::cerr << "make_rows: " << error.what() << '\n';
  return 1;
}
