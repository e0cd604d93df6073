#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/context/context.h"
#include "base/json.h"
#include "dataset/dataset.h"
#include "shardfs/reader.h"

namespace shardfs {

enum class Secrets : uint8_t { kLeftOut, kIncluded };

// A snapshot that a program has opened. Its context is its own, so that it has its own secrets and
// sees the latest of a remote set.
class OpenedSet {
 public:
  OpenedSet(const std::vector<std::string>& sets, const ReaderSettings& settings);
  // With no settings, in the one context of all that are opened so. They share their handles.
  explicit OpenedSet(const std::string& set);
  // Opens the snapshot that description() gave, in any process. Throws if that is gone.
  explicit OpenedSet(const Json& description);

  const DatasetPtr& set() const { return set_; }
  // Throws if a class has two labels, unless the settings say how classes are numbered.
  void require_agreed_labels() const;
  // The secrets are the passwords and queries of URLs. It never holds a key or a token.
  Json description(Secrets secrets) const;

 private:
  void open_named(const std::vector<std::string>& sets);
  void take_settings(const ReaderSettings& settings);
  DatasetPtr open_as_described(const Json& description);

  std::unique_ptr<Context> own_context_ = std::make_unique<Context>();
  Context& context_ = *own_context_;
  std::vector<std::string> locations_;  // They hold no secret and no relative path.
  SettingTexts texts_;
  std::string as_bytes_;
  std::vector<std::string> listed_shards_;
  DatasetPtr stored_;  // The set without `as_bytes`.
  DatasetPtr set_;
  Json identity_;
};

}  // namespace shardfs
