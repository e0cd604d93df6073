#pragma once

#include "formats/common/format.h"
#include "store/store.h"

namespace shardfs {

// Whether what was typed is a local folder with shards that are named as ours, or is about to be.
bool is_shard_folder(const std::string& as_typed, Context& context = default_context());

// The format of the folder that the setting `to` asks for. Null for MindRecord.
const Format* folder_format_in(const SettingTexts& settings);

// Does what open_store() does, for a folder to which each commit adds shards. Without a format, it
// must exist.
std::unique_ptr<Store> open_folder_store(const std::string& as_typed, const Format* format,
                                         WriteMode mode, bool is_dry_run = false,
                                         Context& context = default_context());

// Whether it is the snapshot of such a store.
bool is_folder_of_shards(const StoredSet& set);

}  // namespace shardfs
