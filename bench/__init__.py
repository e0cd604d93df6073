"""The shardfs benchmark. Run it with bench/run.sh."""
