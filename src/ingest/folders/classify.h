#pragma once

#include "ingest/folders/contents.h"
#include "ingest/settings.h"

namespace shardfs {

// The result keeps references to the listing and the settings.
Contents classify(const Listing& listing, const Dataset& set, const Settings& settings);

// Leaves out the table, and its side files with it.
void leave_out_table(const TableFiles& table, const std::string& reason, Reasons& left_out);

}  // namespace shardfs
