"""Reads datasets where they lie, in any format, with no mount and no conversion.

view = shardfs.open("s3://bucket/train/", "label=3/@shuffle=1")
for sample in view: ...
"""

from shardfs._error import Error
from shardfs._files import tell_dependencies
from shardfs._mount import mount
from shardfs._native import version as __version__
from shardfs._view import Names, View, open

__all__ = ["Error", "Names", "View", "__version__", "mount", "open"]

tell_dependencies()
