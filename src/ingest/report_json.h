#pragma once

#include "base/json.h"
#include "ingest/report.h"

namespace shardfs {

// The form that --json prints, that the daemon sends, and that `status` keeps.
Json report_json(const Report& report);

}  // namespace shardfs
