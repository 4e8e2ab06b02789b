"""Whatever users hold → chunks of rows (`Source`) → blocks of floats (`Schema`)."""

from .inputs import as_source
from .schema import BadRow, Embed, Schema
from .source import Chunk, Source
from .table import Name

__all__ = ["BadRow", "Chunk", "Embed", "Name", "Schema", "Source", "as_source"]
