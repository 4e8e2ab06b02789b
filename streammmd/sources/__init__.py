"""Whatever users hold → chunks of rows (`Source`) → blocks of floats (`Schema`)."""

from .hints import ColumnOption
from .inputs import as_source
from .objects import Embed
from .schema import BadRow, Schema
from .source import Chunk, Source
from .table import Name

__all__ = ["BadRow", "Chunk", "ColumnOption", "Embed", "Name", "Schema", "Source", "as_source"]
