#pragma once

#include <string>
#include <string_view>

#include "base/json.h"
#include "dataset/typed/output_field.h"
#include "formats/common/shard_writer.h"

// Hugging Face's features for what the shard writers write.
namespace shardfs {

// "Image" or "Audio" for files with this extension, or nothing.
std::string_view feature_for_extension(std::string_view extension);

// Those of the fields that have one, as a shard's metadata holds them: what the source stated, with
// the plan's files and classes.
Json features_of(const OutputField& fields, const std::vector<ColumnSource>& sources,
                 const OutputPlan& plan);
// A dataset card's list of all the fields. Null if it cannot say the type of one.
Json listed_features(const SourceType& fields, const Json& features);

// The rest give an entry of that list.
Json listed_feature(const std::string& name, Json type);
// The column's own type, or a ClassLabel if the plan names its classes.
Json listed_column(const std::string& name, const Column& column, const OutputPlan& plan);

}  // namespace shardfs
