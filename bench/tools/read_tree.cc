// Reads every file of a tree, or of a list of paths, as a data loader does: open, fstat, read to
// the end, close. Prints the number of files, a digest of their bytes that ignores their order, and
// how many times it had to wait for the disk or a FUSE daemon.

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <future>
#include <iostream>
#include <random>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

namespace {

using Paths = std::vector<std::string>;

template <typename Result>
Result checked(Result result, const std::string& path) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), path);
  return result;
}

Paths list_files(const std::string& root, const std::string& order) {
  Paths paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
    if (entry.is_regular_file()) paths.push_back(entry.path());
  }
  if (order == "listing") return paths;
  std::ranges::sort(paths);
  if (order == "random") std::ranges::shuffle(paths, std::mt19937_64(paths.size()));
  return paths;
}

Paths read_list(const std::string& list) {
  std::ifstream lines(list);
  Paths paths;
  for (std::string path; std::getline(lines, path);) paths.push_back(path);
  if (!lines.eof()) throw std::runtime_error(list + ": cannot be read");
  return paths;
}

// Any failure ends the program, so the descriptor needs no guard.
uint64_t hash_file(const std::string& path, std::string& buffer) {
  const int file = checked(::open(path.c_str(), O_RDONLY), path);
  struct stat status {};
  checked(::fstat(file, &status), path);
  buffer.resize(std::max<size_t>(buffer.size(), status.st_size + 1));
  size_t size = 0;
  while (const ssize_t got = checked(::read(file, &buffer[size], buffer.size() - size), path)) {
    size += got;
  }
  checked(::close(file), path);
  return XXH3_64bits(buffer.data(), size);
}

uint64_t hash_every_nth(const Paths& paths, size_t first, size_t stride) {
  std::string buffer;
  uint64_t digest = 0;
  for (size_t i = first; i < paths.size(); i += stride) digest += hash_file(paths[i], buffer);
  return digest;
}

uint64_t hash_all(const Paths& paths, size_t readers) {
  std::vector<std::future<uint64_t>> others;
  for (size_t i = 1; i < readers; ++i) {
    others.push_back(std::async(std::launch::async, hash_every_nth, std::cref(paths), i, readers));
  }
  uint64_t digest = hash_every_nth(paths, 0, readers);
  for (auto& other : others) digest += other.get();
  return digest;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string order = argc == 4 ? argv[2] : "";
  const bool of_tree = order == "listing" || order == "sorted" || order == "random";
  if ((!of_tree && order != "given") || std::stoi(argv[3]) < 1) {
    std::cerr << "usage: read_tree DIR listing|sorted|random READERS\n"
                 "       read_tree LIST given READERS\n";
    return 2;
  }
  const Paths paths = of_tree ? list_files(argv[1], order) : read_list(argv[1]);
  const uint64_t digest = hash_all(paths, std::stoi(argv[3]));
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  std::cout << paths.size() << ' ' << digest << ' ' << usage.ru_nvcsw << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "read_tree: " << error.what() << '\n';
  return 1;
}
