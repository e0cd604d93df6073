#include "formats/arrow/loader.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <stdexcept>

#include "base/fail.h"
#include "base/files/path.h"
#include "base/interrupt.h"
#include "base/system/installation.h"
#include "base/text.h"

namespace shardfs::columnar {
namespace {

// Binding all of Arrow's symbols at once would take a tenth of a short query.
constexpr int kLazily = RTLD_LAZY | RTLD_LOCAL;

// Beside the code, as in a build folder or a wheel, and where shardfs-add-arrow puts it.
std::vector<std::string> module_places() {
  const char* chosen = std::getenv("SHARDFS_ARROW_MODULE");
  if (chosen != nullptr && *chosen != '\0') return {absolute_path(chosen)};
  std::vector<std::string> places = {code_folder(), data_folder() + "/arrow",
                                     "/usr/local/lib/shardfs/arrow"};
  for (std::string& place : places) place += "/shardfs-arrow.so";
  return places;
}

// The module of a wheel links Arrow by name alone, since pip may put pyarrow anywhere.
void load_from_pyarrow() {
  std::error_code ignored;
  for (const auto& file : std::filesystem::directory_iterator(python_package("pyarrow"), ignored)) {
    // It brings libarrow along.
    if (file.path().stem() == "libparquet.so") ::dlopen(file.path().c_str(), kLazily);
  }
}

std::string module_remedy() {
  const std::string requirements = code_folder() + "/arrow-requirements.txt";
  return ::access(requirements.c_str(), F_OK) == 0 ? "pip install -r " + requirements
                                                   : "shardfs-add-arrow";
}

// A module is never unloaded, as Arrow does not allow for that.
const Module& load_module() {
  std::string obstacle;
  for (const std::string& place : module_places()) {
    if (::access(place.c_str(), F_OK) != 0) continue;
    void* library = ::dlopen(place.c_str(), kLazily);
    if (library == nullptr) {
      load_from_pyarrow();
      library = ::dlopen(place.c_str(), kLazily);
    }
    const void* symbol = library != nullptr ? ::dlsym(library, "shardfs_arrow_module") : nullptr;
    const auto* found = static_cast<const Module*>(symbol);
    if (found != nullptr && found->version == kModuleVersion) return *found;
    if (!obstacle.empty()) continue;
    obstacle = found == nullptr ? fmt::format("does not load ({})", ::dlerror())
                                : fmt::format("is of another version ({} is {}, not {})", place,
                                              found->version, kModuleVersion);
  }
  fail(ENOPKG, "Parquet and Arrow need shardfs's Arrow module, which {}; run `{}`",
       obstacle.empty() ? "is not installed" : obstacle, module_remedy());
}

}  // namespace

const Module& arrow_module(const std::string& path) {
  return *in_context(path, [] {
    static const Module& loaded = load_module();
    return &loaded;
  });
}

void read_whole(const ByteSource& file, uint64_t offset, std::span<char> buffer) {
  if (buffer.empty() || file.read_some(offset, buffer) == buffer.size()) return;
  damaged("{}: cut short: it ends before byte {}", file.path(), offset + buffer.size());
}

std::exception_ptr caught_from_module() {
  try {
    throw;
  } catch (const Error&) {
    throw;
  } catch (const Interrupted&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception&) {
    return std::current_exception();
  }
}

void rethrow_from_module(std::string_view place) {
  const std::exception_ptr caught = caught_from_module();
  try {
    std::rethrow_exception(caught);
  } catch (const std::length_error&) {
    const std::string cause = fmt::format(
        "{}: decoding it takes more than the limit of {}; write the file with smaller pages or "
        "batches",
        place, size_text(kMaxDecodedBytes));
    rethrow(Error(EIO, cause, Error::Kind::kRefused));
  } catch (const std::invalid_argument& failure) {
    refuse("{}: {:.300}", place, percent_encode(trim(failure.what())));
  } catch (const std::exception& failure) {
    damaged("{}: {:.300}", place, percent_encode(trim(failure.what())));
  }
}

}  // namespace shardfs::columnar
