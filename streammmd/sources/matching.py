"""Finding the first chunk's columns in a later one."""

from collections.abc import Sequence

from ..errors import DataError
from .extras import OtherKeys
from .guess import Layout
from .names import INDEX, find, folded, is_id_name, is_time_name, listed
from .rows import Records
from .table import Name, Table


def match(
    layout: Layout, table: Table, side: str, chosen: bool, exclude: Sequence[Name]
) -> tuple[dict[Name, Name], list[str]]:
    """What `table` calls each of the layout's columns, and notices of any that it adds."""
    names = table.names
    if isinstance(table, Records) and not layout.named and names != layout.header:
        raise DataError(f"{side} has named fields, {listed(names)}, but earlier rows had no names to match")
    if names == layout.header and not isinstance(table, Records):
        return dict(zip(names, names, strict=True)), []
    if not (layout.named and table.named) and set(names) != set(layout.header):
        return _by_position(layout, table, side), []

    present = set(names)
    keys = {name: name for name in layout.header if name in present}
    if len(keys) < len(layout.header):
        spare = {folded(name): name for name in names if name not in keys}
        keys |= {n: spare.pop(folded(n)) for n in layout.header if n not in keys and folded(n) in spare}
    lacking = [name for role in layout.roles for name in role.inputs if name not in keys]
    if isinstance(table, Records):
        keys = {name: keys.get(name, name) for name in layout.header}
        if chosen or isinstance(layout.roles[-1], OtherKeys):
            return keys, []
        present, lacking = present.union(*table.rows), []
    added = [] if chosen else sorted(present - {INDEX, *keys.values()}, key=str)
    added = [name for name in added if not any(find(key, [name]) for key in exclude if isinstance(key, str))]
    harmless = isinstance(table, Records) or all(is_id_name(name) or is_time_name(name) for name in added)
    if lacking or not harmless:
        faults = [f"{verb} {listed(found)}" for verb, found in (("lacks", lacking), ("adds", added)) if found]
        raise DataError(
            f"{_shapes(layout, table, side)}: it {' and '.join(faults)}. Choose with `columns` or `exclude`"
        )
    advice = " Name it in `columns` or `categorical` to test it." if isinstance(table, Records) else ""
    return keys, [f"Not tested, as the first row had no such column: {name!r:.60}.{advice}" for name in added]


def _by_position(layout: Layout, table: Table, side: str) -> dict[Name, Name]:
    ours, theirs = ([name for name in names if name != INDEX] for names in (layout.header, table.names))
    if len(ours) != len(theirs):
        raise DataError(f"{_shapes(layout, table, side)}: the numbers of columns must agree")
    return dict(zip(ours, theirs, strict=True)) | ({INDEX: INDEX} if INDEX in table.names else {})


def _shapes(layout: Layout, table: Table, side: str) -> str:
    ours, theirs = (len(names) - (INDEX in names) for names in (layout.header, table.names))
    return f"{side} has shape ({len(table)}, {theirs}), and earlier rows have shape (n, {ours})"
