#include "query/fields/field_store.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <exception>
#include <set>
#include <utility>

#include "base/bytes.h"
#include "base/fail.h"
#include "base/files/file.h"
#include "base/files/path.h"
#include "base/text.h"

// A file is called <shards>-<fields>, each a hash. It is a chain of blocks: the shards' folders,
// which fields these are, the set's state, its last commit, and then each field's own.
namespace shardfs {
namespace {

// Raise it whenever the same set would give other values, or they are saved in another way.
constexpr int kFieldsVersion = 4;

// Blocks, each after its length and a hash that covers those before it too.
class BlockChain {
 public:
  explicit BlockChain(const File& file) : file_(file), size_(file.size()) {}

  static std::string head_of(std::string_view block, uint64_t hash) {
    std::string head;
    append_little<uint64_t>(head, block.size());
    append_little(head, hash);
    return head;
  }

  void write(std::string_view block) {
    file_.write(offset_, head_of(block, chained(block)));
    file_.write(offset_ + kHead, block);
    offset_ += kHead + block.size();
  }

  std::string read() {
    const std::string head = file_.read(offset_, kHead);
    const auto length = load_little<uint64_t>(head.data());
    if (length > size_ - offset_) damaged("{}: cut short", file_.path());
    std::string block = file_.read(offset_ + kHead, length);
    if (chained(block) != load_little<uint64_t>(head.data() + sizeof length))
      damaged("{}: a block does not match its checksum", file_.path());
    offset_ += kHead + length;
    return block;
  }

 private:
  static constexpr size_t kHead = 2 * sizeof(uint64_t);

  uint64_t chained(std::string_view block) {
    return hash_ = XXH3_64bits_withSeed(block.data(), block.size(), hash_);
  }

  const File& file_;
  uint64_t size_;
  uint64_t offset_ = 0;
  uint64_t hash_ = 0;
};

std::set<std::string> folder_names(const std::vector<ShardFacts>& shards) {
  std::set<std::string> as_given;
  for (const ShardFacts& shard : shards) as_given.emplace(parent_of(shard.path));
  std::set<std::string> names;
  for (const std::string& folder : as_given) {
    names.insert(hash_text(is_url(folder) ? folder : real_path(folder.empty() ? "." : folder)));
  }
  return names;
}

std::string folders_block(const std::vector<ShardFacts>& shards) {
  std::string block;
  for (const std::string& folder : folder_names(shards)) block += folder + '\n';
  return block;
}

// A set that is written anew counts from 1 again, so the number alone does not tell a commit.
std::string commit_mark(const CommitRecord& commit) {
  return fmt::format("{} {} {}", commit.number, nanoseconds(commit.time), commit.samples);
}

bool may_be_about(const std::string& path, const std::set<std::string>& folders) {
  try {
    const std::string own = BlockChain(File::open_regular(path)).read();
    return std::ranges::any_of(split(own, '\n'), [&](std::string_view folder) {
      return folders.contains(std::string(folder));
    });
  } catch (const Error&) {
    return true;
  }
}

void forget_fields_of(const std::vector<ShardFacts>& shards, const DiskCache& disk) {
  const std::set<std::string> folders = folder_names(shards);
  disk.remove_if(DiskUse::kFields, [&](const std::string& name) {
    return may_be_about(join_path(disk.folder(DiskUse::kFields), name), folders);
  });
}

}  // namespace

KeptFields::KeptFields(const Dataset& current, std::optional<uint64_t> commit,
                       std::vector<Column> fields)
    : history_(commit ? nullptr : lineage_of(current)),
      disk_(current.context().disk()),
      fields_(std::move(fields)),
      label_(current.path() + ": " + fields_.at(0).name) {
  const std::string fingerprint = current.fingerprint();
  if (fingerprint.empty()) return;
  const std::vector<ShardFacts> shards = current.shard_facts();
  std::string paths;
  for (const ShardFacts& shard : shards) paths += shard.path + '\n';
  folders_ = folders_block(shards);
  key_ = fmt::format("{} {} {}", kFieldsVersion, current.format(), commit.value_or(0));
  for (const Column& field : fields_)
    key_ += fmt::format(" {} {}", field.name, static_cast<int>(field.type));
  state_ = fmt::format("{}\n{}", current.size(), fingerprint);
  name_ = fmt::format("{}-{}", hash_text(folders_ + paths), hash_text(key_));
}

bool KeptFields::exists() const {
  bool is_there = false;
  load_if([&](const std::string& state, const std::string& /*mark*/) {
    is_there = state == state_;
    return false;
  });
  return is_there;
}

std::optional<std::vector<CodedColumn>> KeptFields::load() const {
  return load_if(
      [&](const std::string& state, const std::string& /*mark*/) { return state == state_; });
}

std::optional<std::pair<uint64_t, std::vector<CodedColumn>>> KeptFields::load_earlier() const {
  if (history_ == nullptr) return std::nullopt;
  uint64_t number = 0;
  auto fields = load_if([&](const std::string& /*state*/, const std::string& mark) {
    for (const CommitRecord& commit : history_->log().commits) {
      if (commit_mark(commit) == mark) number = commit.number;
    }
    // Another state of the last commit means that something else has changed the shards.
    return number > 0 && number < history_->last_commit();
  });
  if (!fields) return std::nullopt;
  return std::pair(number, std::move(*fields));
}

std::optional<std::vector<CodedColumn>> KeptFields::load_if(const StateTest& is_wanted) const {
  if (name_.empty()) return std::nullopt;
  try {
    const File file = disk_.open(DiskUse::kFields, name_);
    if (!file) return std::nullopt;
    BlockChain blocks(file);
    if (blocks.read() != folders_ || blocks.read() != key_) return std::nullopt;
    const std::string state = blocks.read();
    if (!is_wanted(state, blocks.read())) return std::nullopt;
    require_field_memory(label_, 2 * file.size());
    std::vector<CodedColumn> coded;
    coded.reserve(fields_.size());
    for (const Column& field : fields_)
      coded.push_back(CodedColumn::load(field.type, [&] { return blocks.read(); }));
    return coded;
  } catch (const Error& error) {
    if (error.code() == ENOMEM) throw;
    return std::nullopt;
  }
}

// It is not synced: the hashes show what a power cut has lost.
void KeptFields::save(const std::vector<CodedColumn>& coded) const {
  if (name_.empty()) return;
  uint64_t bytes = folders_.size() + key_.size() + state_.size();
  for (const CodedColumn& field : coded) bytes += field.weight();
  try {
    if (bytes > disk_.largest_file(DiskUse::kFields)) return;
    std::string mark;
    try {
      if (history_ != nullptr) mark = commit_mark(history_->log().commits.back());
    } catch (const DataError&) {
      // A union has no log.
    }
    DiskCache::NewFile saved(disk_, DiskUse::kFields, name_);
    BlockChain blocks(saved.file());
    blocks.write(folders_);
    blocks.write(key_);
    blocks.write(state_);
    blocks.write(mark);
    for (const CodedColumn& field : coded)
      field.save([&](std::string_view block) { blocks.write(block); });
    saved.publish();
  } catch (const std::exception&) {
    // This includes an interrupt. The caller will meet it again, and keeps the result of the scan.
  }
}

std::string head_of_kept_file(const Dataset& set) {
  const std::string block = folders_block(set.shard_facts());
  return BlockChain::head_of(block, XXH3_64bits_withSeed(block.data(), block.size(), 0)) + block;
}

void forget_fields(const Dataset& set) {
  forget_fields_of(set.shard_facts(), set.context().disk());
}

void forget_fields_at(const std::string& location, Context& context) {
  forget_fields_of({{location}, {join_path(location, "shard")}}, context.disk());
}

}  // namespace shardfs
