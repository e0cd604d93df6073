#include "base/system/late_library.h"

#include <dlfcn.h>

#include "base/fail.h"
#include "base/system/installation.h"

namespace shardfs {

LateLibrary::LateLibrary(std::initializer_list<const char*> names, const char* purpose) {
  const std::string_view first = *names.begin();
  // A wheel has a stand-in, which links the copy that came with it.
  const std::string stand_in =
      fmt::format("{}/late/for-{}.so", code_folder(), first.substr(0, first.find('.')));
  handle_ = ::dlopen(stand_in.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ != nullptr) return;
  for (const char* name : names) {
    handle_ = ::dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
  }
  fail(ELIBACC, "{} needs {}, which is not installed", purpose, first);
}

void* LateLibrary::address_of(const char* name) const {
  void* address = ::dlsym(handle_, name);
  if (address == nullptr) fail(ELIBACC, "the installed library has no function {}", name);
  return address;
}

}  // namespace shardfs
