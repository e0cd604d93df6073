"""What the black-box tests share. They reach shardfs only through its program and its mounts."""
