#pragma once

#include <nlohmann/json_fwd.hpp>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/context/setting_texts.h"
#include "base/progress.h"
#include "dataset/dataset.h"
#include "formats/common/shard_writer.h"
#include "io/archive_folder.h"
#include "io/byte_source.h"
#include "io/location.h"

namespace shardfs {

// One file of a set. It holds a handle only through the pool, so a set may keep thousands, and its
// status stays what it was when the set was opened.
using ShardBytes = std::shared_ptr<const ByteSource>;

// How much of a file's start is read to tell its format.
constexpr size_t kFormatProbe = 4096;

// What opening does with a shard that ends before it should.
enum class IfCutShort : uint8_t { kRefuse, kSalvage };

struct OpenOptions {
  IfCutShort if_cut_short = IfCutShort::kRefuse;
  Progress progress = {};
  // Whether the caller can take absent values from sets that are named together but differ in their
  // columns. Otherwise a format that has no absent values refuses such sets.
  bool allows_unlike_sets = true;
  // Whether to hold each file against the digest that it carries, which means reading all of it.
  bool verifies_digests = false;
  // Whether a set that is not encrypted opens although a key is in use.
  bool allows_plain = false;
  // All that the user gave to the command or the mount. A format reads those that concern it.
  SettingTexts settings = {};
  // Whether a fork chose those. A relative path among them then never means the working directory.
  bool has_recorded_settings = false;
  // For each of the names, which of the user's sets it is a part of, in rising order. Without this,
  // each name is a set.
  std::vector<uint32_t> named_sets = {};
};

// The features that a Hugging Face repository states beside a shard, in the form that `datasets`
// gives them inside one. It is null if there are none.
using PublishedFeatures = std::shared_ptr<const nlohmann::ordered_json>;

struct OpenRequest : OpenOptions {
  Context* context = &default_context();
  std::string path = {};  // Of the set, for Dataset::path().
  // In order. Each gets its ShardFacts. There are none only for a format that takes folders.
  std::vector<ShardBytes> shards = {};
  // What the user typed, with patterns expanded. A format that claims places gets these in place
  // of the shards.
  std::vector<std::string> spellings = {};
  size_t threads = 1;  // For parallel_for over the shards: the cores, or more if they are remote.
  std::vector<PublishedFeatures> features = {};  // By shard, unless it is empty.
};

// A row of the table in formats/registry.cc, or of the one in ingest/ingest_formats.cc.
struct Format {
  std::string_view key;    // As `--to` spells it: "webdataset".
  std::string_view title;  // For messages: "WebDataset".
  // Whether a file that is not empty is of this format, even if it is cut short. `start` is its
  // first kFormatProbe bytes; its last, or more, cost another read. A format of text may go by
  // file.path(). It is null for a format that only takes folders.
  bool (*recognises)(std::string_view start, const ByteSource& file);
  // Refuses a shard that is cut short, by name, unless asked to salvage it.
  DatasetPtr (*open)(const OpenRequest& request);

  // These two are for a format that `copy --to` writes as a directory of new shards.
  std::string_view extension = {};  // ".tar"
  // Throws if the format cannot hold the plan. Both arguments outlive the writer.
  std::unique_ptr<ShardWriter> (*write)(const OutputPlan& plan, ByteSink& file) = nullptr;

  // This is for a format whose sets say which shards they have, so that it finds those by itself.
  // It is asked about the first spelling before any file there is read. It also gets the spellings
  // if it recognises a file that they lead to.
  bool (*claims)(const std::string& spelling, Context& context) = nullptr;

  // Whether it takes a file that the user has named, although no format recognises it.
  bool (*takes_named)(const ShardBytes& file, const SettingTexts& settings) = nullptr;

  // Whether it gets a directory whose samples are loose files, not shards. `open` then has the
  // directory in `path` and no shards, and answers for every file below it.
  bool takes_folders = false;
  // This is for archives. Any shards in them are read by their own format. Otherwise `open` gets
  // the archives and the tables beside them, which together are one folder, and tells the splits
  // itself.
  ArchivePtr (*as_folder)(const ShardBytes& file) = nullptr;

  // Whether a file of it only stands for another set. It then opens by its own name alone, and the
  // format sees to it that both are encrypted if a key is in use.
  bool has_base = false;

  // These two are for a format whose sets are changed in place.
  bool can_change = false;
  // Mends what can be built again from the samples, and returns the paths of the mended shards.
  std::vector<std::string> (*repair)(const std::vector<std::string>& spellings,
                                     const Progress& progress, bool adds_checksums,
                                     Context& context) = nullptr;
};

}  // namespace shardfs
