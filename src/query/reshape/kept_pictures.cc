#include "query/reshape/kept_pictures.h"

#include <array>
#include <bit>

#include "base/bytes.h"
#include "base/context/context.h"
#include "base/fail.h"
#include "base/files/file_seal.h"
#include "base/files/path.h"
#include "base/text.h"
#include "query/fields/field_store.h"

// A file holds the pictures of neighbouring samples, so that the cache has few files to count. It
// has a head, an entry for each of those samples, and the pictures in the order of their making.
namespace shardfs {
namespace {

constexpr uint32_t kPicturesInFile = 512;
// Raise it whenever the same picture would give other bytes, or they are kept in another way.
constexpr int kPicturesVersion = 2;

}  // namespace

struct KeptPictures::PictureEntry {
  uint64_t offset = 0;
  uint64_t length = 0;  // With its seal. It is 0 until the picture is there.
};

KeptPictures::~KeptPictures() {
  if (!has_saved_ || key_.empty()) return;
  set_.context().disk().remove_if(DiskUse::kFields,
                                  [&](const std::string& name) { return name.starts_with(name_); });
}

std::string KeptPictures::file_name(uint32_t sample) {
  std::call_once(naming_, [&] {
    head_ = head_of_kept_file(set_);
    const std::string fingerprint = set_.fingerprint();
    if (fingerprint.empty()) key_ = FileSeal::private_key();
    name_ = fmt::format("pictures{}-{}{}", kPicturesVersion,
                        key_.empty() ? hash_text(head_ + fingerprint) : random_token(),
                        hash_text(recipe_));
  });
  return fmt::format("{}-{}", name_, sample / kPicturesInFile);
}

uint64_t KeptPictures::entry_offset(uint32_t sample) const {
  return head_.size() + sample % kPicturesInFile * sizeof(PictureEntry);
}

KeptPictures::PictureEntry KeptPictures::entry_in(const File& file, uint32_t sample) const try {
  if (!file) return {};
  return std::bit_cast<PictureEntry>(load_little<std::array<char, sizeof(PictureEntry)>>(
      file.read(entry_offset(sample), sizeof(PictureEntry)).data()));
} catch (const Error&) {
  return {};
}

bool KeptPictures::has(uint32_t sample) {
  const File file = set_.context().disk().open(DiskUse::kFields, file_name(sample));
  return entry_in(file, sample).length > 0;
}

std::optional<std::string> KeptPictures::load(uint32_t sample) {
  const File file = set_.context().disk().open(DiskUse::kFields, file_name(sample));
  const PictureEntry entry = entry_in(file, sample);
  std::string picture;
  try {
    if (entry.length < FileSeal::kTagBytes || entry.length > file.size()) return std::nullopt;
    picture = file.read(entry.offset, entry.length);
  } catch (const Error&) {
    return std::nullopt;
  }
  if (!FileSeal(name_, key_).unseal(sample, picture)) return std::nullopt;
  picture.resize(picture.size() - FileSeal::kTagBytes);
  return picture;
}

void KeptPictures::save(uint32_t sample, std::string picture) {
  constexpr uint64_t kEntryBytes = kPicturesInFile * sizeof(PictureEntry);
  DiskCache& disk = set_.context().disk();
  const std::string name = file_name(sample);
  picture.resize(picture.size() + FileSeal::kTagBytes);
  FileSeal(name_, key_).seal(sample, picture);
  PictureEntry entry{.length = picture.size()};
  has_saved_ = true;
  try {
    const File known = disk.open(DiskUse::kFields, name);
    const uint64_t added = picture.size() + (known ? 0 : head_.size() + kEntryBytes);
    if ((known ? known.size() : 0) + added > disk.largest_file(DiskUse::kFields)) return;
    disk.add(DiskUse::kFields, added, [&] {
      const File file = disk.open_to_add(DiskUse::kFields, name);
      if (file.size() == 0) file.write(0, head_);
      entry.offset = std::max(file.size(), head_.size() + kEntryBytes);
      file.write(entry.offset, picture);
      std::string bytes;
      append_little(bytes, entry);
      file.write(entry_offset(sample), bytes);
    });
  } catch (const Error&) {
    // The cache cannot be written, so the picture will be made again.
  }
}

}  // namespace shardfs
