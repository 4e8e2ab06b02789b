"""Files and pipes → chunks of rows.

    stream (bytes) → lines (blocks of whole lines) → delimited | jsonl | log → reading → source | watch

`formats` and `layout` work out from the first lines which parser a text file needs; `binary` reads the rest.
"""

from .file import read
from .options import FORMATS
from .source import FileSource, open_file
from .watch import Watch, watch_file

__all__ = ["FORMATS", "FileSource", "Watch", "open_file", "read", "watch_file"]
