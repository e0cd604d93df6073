#include "base/context/scratch_file.h"

#include <unistd.h>

#include "base/fail.h"

namespace shardfs {

ScratchFile::ScratchFile(DiskCache& disk, bool encrypts)
    : seal_("", encrypts ? FileSeal::private_key() : ""), file_(disk, DiskUse::kBlocks, "scratch") {
  ::unlink(file_.file().path().c_str());
}

uint64_t ScratchFile::add(std::string_view bytes) {
  const uint64_t offset = end_.fetch_add(FileSeal::in_whole_frames(bytes.size()));
  seal_.write(file_.file(), offset, bytes);
  return offset;
}

void ScratchFile::read(uint64_t offset, std::span<char> buffer) const {
  if (!seal_.read(file_.file(), offset, buffer))
    fail(EIO, "{}: the disk gave back other bytes than it was given", file_.file().path());
}

}  // namespace shardfs
