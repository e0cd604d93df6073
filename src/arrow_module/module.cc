#include "formats/arrow/module.h"

#include "arrow_module/ipc.h"
#include "arrow_module/parquet.h"

namespace shardfs::columnar {

extern "C" [[gnu::visibility("default")]] const Module shardfs_arrow_module = {
    kModuleVersion.data(), open_parquet, open_ipc, write_parquet};

}  // namespace shardfs::columnar
