// Writes a new set of two samples, and reads it back.
#include <shardfs/reader.h>
#include <shardfs/writer.h>

#include <iostream>

namespace {

void write_notes(const char* set) {
  const shardfs::Schema schema{
      .columns = {{"label", shardfs::Type::kInt32}, {"text", shardfs::Type::kString}},
      .index = {"label"}};
  auto writer = shardfs::Writer::create(set, schema);
  writer.add({1, "worth the price"});
  writer.add({0, "broke in a week"});
  writer.commit();
}

void print_notes(const char* set) {
  const shardfs::Reader reader(set);
  for (uint64_t sample = 0; sample < reader.size(); ++sample) {
    std::cout << std::get<int64_t>(reader.value(sample, "label")) << ' '
              << std::get<std::string>(reader.value(sample, "text")) << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "Usage: notes NEW_SET\n";
    return 2;
  }
  try {
    write_notes(argv[1]);
    print_notes(argv[1]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
