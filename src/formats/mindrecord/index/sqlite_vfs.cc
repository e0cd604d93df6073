#include "formats/mindrecord/index/sqlite_vfs.h"

#include <sqlite3.h>

#include <algorithm>

#include "base/interrupt.h"

namespace shardfs {
namespace {

struct Handle : sqlite3_file {
  DatabaseFile* bytes;
};

thread_local DatabaseFile* being_opened = nullptr;

// No exception may pass through SQLite.
template <typename Body>
int with_file(sqlite3_file* handle, const Body& body) {
  DatabaseFile& bytes = *static_cast<Handle*>(handle)->bytes;
  try {
    return body(bytes);
  } catch (...) {
    bytes.failure = std::current_exception();
    return SQLITE_IOERR;
  }
}

int read_bytes(sqlite3_file* handle, void* out, int length, sqlite3_int64 offset) {
  return with_file(handle, [&](const DatabaseFile& file) {
    const std::span buffer(static_cast<char*>(out), length);
    const std::span missing = buffer.subspan(file.source->read_some(offset, buffer));
    std::ranges::fill(missing, 0);
    return missing.empty() ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
  });
}

int write_bytes(sqlite3_file* handle, const void* bytes, int length, sqlite3_int64 offset) {
  return with_file(handle, [&](const DatabaseFile& file) {
    check_interrupt();
    file.writable->write(offset, {static_cast<const char*>(bytes), static_cast<size_t>(length)});
    return SQLITE_OK;
  });
}

int resize(sqlite3_file* handle, sqlite3_int64 size) {
  return with_file(handle, [&](const DatabaseFile& file) {
    file.writable->truncate(size);
    return SQLITE_OK;
  });
}

int measure(sqlite3_file* handle, sqlite3_int64* size) {
  return with_file(handle, [&](const DatabaseFile& file) {
    *size = static_cast<sqlite3_int64>(file.size());
    return SQLITE_OK;
  });
}

template <int kResult = SQLITE_OK>
constexpr auto kReturn = [](auto... /*arguments*/) { return kResult; };

const sqlite3_io_methods& file_methods() {
  static const sqlite3_io_methods kMethods = [] {
    sqlite3_io_methods methods{};
    methods.iVersion = 1;
    methods.xRead = read_bytes;
    methods.xWrite = write_bytes;
    methods.xTruncate = resize;
    methods.xFileSize = measure;
    methods.xClose = methods.xDeviceCharacteristics = kReturn<>;
    methods.xSync = methods.xLock = methods.xUnlock = kReturn<>;
    methods.xFileControl = kReturn<SQLITE_NOTFOUND>;
    methods.xSectorSize = kReturn<4096>;
    return methods;
  }();
  return kMethods;
}

// The system's own layer still makes the nameless files in which SQLite sorts.
sqlite3_vfs make_vfs() {
  // Counting allocations takes a global lock, which parallel shard writers would queue for.
  sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  static sqlite3_vfs* const system = sqlite3_vfs_find(nullptr);
  sqlite3_vfs vfs = *system;
  vfs.zName = "shardfs";
  vfs.xOpen = [](sqlite3_vfs*, const char* name, sqlite3_file* handle, int flags, int* granted) {
    if (name == nullptr) return system->xOpen(system, name, handle, flags, granted);
    if ((flags & SQLITE_OPEN_MAIN_DB) == 0) return SQLITE_CANTOPEN;
    *static_cast<Handle*>(handle) = {{&file_methods()}, being_opened};
    if (granted != nullptr) *granted = flags;
    return SQLITE_OK;
  };
  vfs.xAccess = [](sqlite3_vfs*, const char*, int, int* exists) {
    *exists = 0;
    return SQLITE_OK;
  };
  vfs.xFullPathname = [](sqlite3_vfs*, const char* name, int room, char* out) {
    sqlite3_snprintf(room, out, "%s", name);
    return SQLITE_OK;
  };
  return vfs;
}

}  // namespace

int open_database(DatabaseFile& bytes, sqlite3** connection) {
  static sqlite3_vfs vfs = make_vfs();
  [[maybe_unused]] static const int registered = sqlite3_vfs_register(&vfs, 0);
  being_opened = &bytes;
  const bool is_writable = bytes.writable != nullptr;
  const int access = is_writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY;
  return sqlite3_open_v2(is_writable ? "file:index?nolock=1" : "file:index?immutable=1", connection,
                         access | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, vfs.zName);
}

}  // namespace shardfs
