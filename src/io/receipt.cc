#include "io/receipt.h"

#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <set>
#include <utility>

#include "base/bytes.h"
#include "base/files/file.h"
#include "base/files/path.h"
#include "base/parallel.h"
#include "base/text.h"

namespace shardfs {
namespace {

constexpr std::string_view kPrefix = "receipt-";
constexpr uint64_t kMaxReceiptSize = uint64_t{16} << 30;
constexpr uint64_t kFolderMark = UINT64_MAX;  // In place of a size.

void append_entry(std::string& out, const StagedFile& file) {
  append_little(out, file.size);
  append_little(out, file.modified);
  append_little(out, static_cast<uint32_t>(file.path.size()));
  out += file.path;
}

// Empty if the folder is gone, or is no longer a real folder.
File find_folder(const File& staging, std::string_view path) {
  try {
    return staging.open_beneath(std::string(path), O_RDONLY | O_DIRECTORY);
  } catch (const Error& error) {
    if (error.code() != ENOENT && error.code() != ENOTDIR && error.code() != ELOOP) throw;
    return {};
  }
}

// `cp -r` copies read-only folders as they are, and their owner may still empty them.
int unlink_in(const File& folder, const std::string& name, int flags) {
  const int code = folder.try_unlink(name, flags);
  const bool is_opened_up =
      code == EACCES && ::fchmod(folder.descriptor(), folder.stat().st_mode | S_IWUSR) == 0;
  return is_opened_up ? folder.try_unlink(name, flags) : code;
}

void remove_files(const File& staging, std::span<const StagedFile> files) {
  File folder;
  for (size_t i = 0; i < files.size(); ++i) {
    const StagedFile& file = files[i];
    if (i == 0 || parent_of(file.path) != parent_of(files[i - 1].path)) {
      folder = find_folder(staging, parent_of(file.path));
    }
    const std::string name(base_name(file.path));
    Stat now{};
    if (!folder || ::fstatat(folder.descriptor(), name.c_str(), &now, AT_SYMLINK_NOFOLLOW) != 0) {
      if (!folder || errno == ENOENT) continue;
      fail_system(join_path(staging.path(), file.path), "stat");
    }
    if (std::cmp_not_equal(now.st_size, file.size) || nanoseconds(now.st_mtim) != file.modified) {
      continue;
    }
    if (const int code = unlink_in(folder, name, 0)) {
      fail_system(join_path(staging.path(), file.path), "remove", code);
    }
  }
}

// Staged files are not synced, so a power failure can leave one with its time and part of its
// bytes. The set has them all, and the stump must go as the whole file would have.
void allow_for_lost_bytes(const File& staging, StagedFile& file) {
  Stat now{};
  if (::fstatat(staging.descriptor(), file.path.c_str(), &now, AT_SYMLINK_NOFOLLOW) == 0 &&
      nanoseconds(now.st_mtim) == file.modified) {
    file.size = std::min<uint64_t>(file.size, now.st_size);
  }
}

// Syncs each folder that lost a file or, if it is gone too, its nearest parent.
void sync_folders(const File& staging, const Receipt& receipt) {
  std::set<std::string_view> unsynced;
  for (const StagedFile& file : receipt.files) unsynced.insert(parent_of(file.path));
  while (!unsynced.empty()) {
    const std::string_view path = unsynced.extract(std::prev(unsynced.end())).value();
    if (const File folder = find_folder(staging, path)) {
      folder.sync();
    } else if (!path.empty()) {
      unsynced.insert(parent_of(path));
    }
  }
}

}  // namespace

void write_receipt(const Receipt& receipt, const std::string& token) {
  if (receipt.directory.empty()) return;
  remove_receipts(receipt.directory);
  std::string bytes;
  for (const StagedFile& file : receipt.files) append_entry(bytes, file);
  for (const std::string& folder : receipt.folders) append_entry(bytes, {folder, kFolderMark});
  const std::string state = join_path(receipt.directory, kStateFolder);
  make_directory(state);
  write_new_file(join_path(state, std::string(kPrefix) + token), bytes);
  sync_directory(state);
  sync_directory(receipt.directory);
}

Receipt read_receipt(const std::string& staging, const std::string& token) {
  const std::string relative = join_path(kStateFolder, std::string(kPrefix) + token);
  const std::string path = join_path(staging, relative);
  if (staging.empty() || !stat_path(path)) return {};
  const File root = File::open_directory(staging);
  const File file = root.open_beneath(relative, O_RDONLY | O_NONBLOCK);
  if (file.size() > kMaxReceiptSize) damaged("{}: too large for a receipt", path);

  Receipt receipt{staging, {}, {}};
  constexpr size_t kFixedPart = 20;
  for (uint64_t offset = 0, end = file.size(); offset < end;) {
    const std::string fixed = file.read(offset, kFixedPart);
    ByteReader in(fixed);
    StagedFile entry{{}, in.little<uint64_t>(), in.little<int64_t>()};
    const auto length = in.little<uint32_t>();
    if (length <= PATH_MAX) entry.path = file.read(offset + kFixedPart, length);
    if (!is_plain_relative(entry.path)) damaged("{}: it names a path outside staging", path);
    offset += kFixedPart + length;
    if (entry.size == kFolderMark) {
      receipt.folders.push_back(std::move(entry.path));
    } else {
      allow_for_lost_bytes(root, entry);
      receipt.files.push_back(std::move(entry));
    }
  }
  return receipt;
}

void consume(const Receipt& receipt) {
  if (receipt.directory.empty()) return;
  const File staging = File::open_directory(receipt.directory);
  // An unlink may wait for the disk, so more threads than cores still help.
  constexpr size_t kThreads = 16;
  constexpr size_t kBatch = 256;
  const std::span files(receipt.files);
  // A folder takes one unlink at a time, so the threads work far apart in the list.
  const size_t batches_each = (files.size() + kThreads * kBatch - 1) / (kThreads * kBatch);
  parallel_for(
      kThreads * batches_each, std::min(kThreads, files.size() / kBatch + 1), [&](size_t turn) {
        const size_t first = (turn % kThreads * batches_each + turn / kThreads) * kBatch;
        if (first < files.size())
          remove_files(staging, files.subspan(first, std::min(kBatch, files.size() - first)));
      });
  for (const std::string& path : receipt.folders) {
    if (const File parent = find_folder(staging, parent_of(path))) {
      unlink_in(parent, std::string(base_name(path)), AT_REMOVEDIR);
    }
  }
  sync_folders(staging, receipt);
}

void remove_receipts(const std::string& staging) {
  if (staging.empty() || !stat_path(staging)) return;
  const File root = File::open_directory(staging);
  const File state = find_folder(root, kStateFolder);
  if (!state) return;
  for (const DirectoryEntry& entry : state.list()) {
    if (entry.name.starts_with(kPrefix)) state.try_unlink(entry.name);
  }
  root.try_unlink(std::string(kStateFolder), AT_REMOVEDIR);
}

}  // namespace shardfs
