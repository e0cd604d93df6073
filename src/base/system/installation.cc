#include "base/system/installation.h"

#include <dlfcn.h>
#include <link.h>

#include "base/files/path.h"
#include "base/text.h"

namespace shardfs {

std::string code_folder() {
  static const char kPartOfTheCode = 0;
  Dl_info info{};
  void* found = nullptr;
  ::dladdr1(&kPartOfTheCode, &info, &found, RTLD_DL_LINKMAP);
  const auto* object = static_cast<const link_map*>(found);
  const bool is_program = object == nullptr || *object->l_name == '\0';
  return std::string(parent_of(real_path(is_program ? "/proc/self/exe" : object->l_name)));
}

std::string python_package(std::string_view name) {
  // python/shardfs/_files.py sets it, for the extension and for the program alike.
  const std::string folders = environment_value("SHARDFS_PYTHON_PACKAGES");
  for (const std::string_view folder : split(folders, '\n')) {
    if (base_name(folder) == name) return std::string(folder);
  }
  return "";
}

}  // namespace shardfs
