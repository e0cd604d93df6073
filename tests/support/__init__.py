"""What the black-box tests share. They reach shardfs only through its program and its mounts."""

import pytest

pytest.register_assert_rewrite(
    "support.data", "support.edit_model", "support.machine", "support.mount", "support.program"
)
