#include "cli/command.h"

namespace shardfs {

void add_editing_commands(Commands& /*commands*/) {}

}  // namespace shardfs
