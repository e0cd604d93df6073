"""The caches together stay within the memory that the cgroup allows."""

import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.data import noise
from support.memory import with_memory
from support.servers import WebServer, reach_only_loopback

LIMIT = 256 << 20
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@pytest.mark.alone
@pytest.mark.root
@pytest.mark.tools("unshare")
def test_a_remote_parquet_set_is_read_within_the_limit(fs):
    reach_only_loopback(fs)
    table = pa.table({"data": [noise(60_000, i) for i in range(1500)]})
    with WebServer(fs.fresh("server")) as server:
        for shard in range(4):
            path = server.root / f"part-{shard}.parquet"
            pq.write_table(
                table, path, row_group_size=100, write_batch_size=10, use_dictionary=False
            )
        prefix = [*with_memory(LIMIT), sys.executable, "-c", PEAK]
        url = f"{server.url}/part-{{0..3}}.parquet"
        result = fs.run("check", url, "--disk-cache", "0", prefix=prefix)
    assert int(result.stdout.split()[-1]) << 10 < LIMIT
