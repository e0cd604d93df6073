#pragma once

#include "cli/arguments.h"
#include "ingest/copy.h"

namespace shardfs {

// What `copy` is to read. Its request has no `commit` yet.
struct CopyJob {
  DatasetPtr source;
  CopyRequest request;
};

CopyJob open_copy_job(const Arguments& arguments);

// Whether `--to` names a format other than MindRecord.
bool converts(const Arguments& arguments);
// Writes the job in that format, as the local directory `path`.
Report convert_copy(CopyJob job, const std::string& path, const Arguments& arguments);

}  // namespace shardfs
