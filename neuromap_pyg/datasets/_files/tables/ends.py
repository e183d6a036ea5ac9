"""Which two columns of an edge list hold the ends of its links, and whether of two kinds."""

import re
from itertools import combinations
from typing import Any

from neuromap_pyg.datasets._files.links import Links
from neuromap_pyg.datasets._files.options import Options, find_name, plain
from neuromap_pyg.datasets._files.tables.table import Table
from neuromap_pyg.datasets._files.text import GraphFileError
from neuromap_pyg.datasets._files.weights import WEIGHT_NAMES

_NODE = "(node|vertex)?(id|name|label|index)?"
# Alone, start and end are as likely to be times.
SOURCE = f"{_NODE}(source|src|from|origin|start(?=.)|sender|citing){_NODE}|(node|id)[1a]"
TARGET = (
    f"{_NODE}(target|tgt|trg|dst|dest|destination|to|end(?=.)|receiver|recipient|cited){_NODE}"
    "|(node|id)[2b]"
)
_ROW_IDS = "|x|id|index|edgeid|unnamed0"
_TIMES = "t|time(stamp)?|date(time)?"
_PAIR_ENDINGS = {"12", "ab", "uv", "ij", "xy"}
# Roles among nodes of one kind.
_ROLES = re.compile(
    "friend|neighbo|follow|partner|contact|peer|parent|child|source|target|^from|^to|winner|loser"
    "|^(ego|alter|head|tail|start|end|row|col)$"
)


def is_header(options: Options, cells: list[str]) -> bool:
    names = [plain(cell) for cell in cells]
    given = (options.source, options.target, options.weight)
    wanted = {plain(name) for name in given if isinstance(name, str)}
    # node1 and node2 are as likely to be nodes; they head columns only by other signs.
    words = [name for name in names if not re.fullmatch("(node|id)[12ab]", name)]
    return (
        None not in (find_name(words, [SOURCE, "start"]), find_name(words, [TARGET, "end"]))
        or find_name(names[2:], ["weight|time(stamp)?|sign|rating"]) is not None
        or (bool(wanted) and wanted <= set(names))
    )


def named_ends(header: list[str]) -> list[int] | None:
    """The columns named like source and target, or the only pair like gene1 and gene2."""
    source, target = find_name(header, [SOURCE]), find_name(header, [TARGET])
    if source is not None and target is not None:
        return [source, target]
    names = [plain(name) for name in header[:100]]
    pairs = [
        [i, j]
        for (i, first), (j, second) in combinations(enumerate(names), 2)
        if first[:-1] == second[:-1] and first[-1:] + second[-1:] in _PAIR_ENDINGS
        if not {f"{first[:-1]}3", f"{first[:-1]}c"} & set(names)  # a series, not a pair
    ]
    return pairs[0] if len(pairs) == 1 and pairs[0][0] < 2 else None


def choose_ends(table: Table, options: Options) -> tuple[list[int], bool]:
    """The two columns, and whether only their position speaks for them."""
    header = table.header or []
    given = [None if key is None else table.column(key) for key in (options.source, options.target)]
    named = named_ends(header)
    ends = [end if end is not None or not named else named[i] for i, end in enumerate(given)]
    weights = find_name(header, WEIGHT_NAMES)
    if not isinstance(options.weight, bool | None):
        weights = table.column(options.weight)
    spare = [column for column in table.columns if column not in (*ends, weights)]
    if header and len(spare) > 2:
        name = plain(header[spare[0]])
        is_row_id = re.fullmatch(_ROW_IDS, name) and (not name or _never_repeats(table, spare[0]))
        if is_row_id or re.fullmatch(_TIMES, name):
            spare.pop(0)
    guessed = ends == [None, None]
    if guessed and (len(spare) > 4 or (len(spare) > 2 and _has_doubtful_names(table, spare))):
        raise GraphFileError(
            f"{table.path}: cannot tell which of the columns {header or spare} hold the two ends "
            "of an edge; pass source and target, as names or as positions from 0"
        )
    source, target = (spare.pop(0) if end is None and spare else end for end in ends)
    if source is None or target is None or source == target:
        raise table.error(
            0,
            "an edge needs a source and a target, in columns of their own with commas, "
            "semicolons, tabs or spaces between them",
        )
    if guessed and find_name(header[target : target + 1], [SOURCE]) is not None:
        source, target = target, source
    return [source, target], guessed


def _never_repeats(table: Table, column: int) -> bool:
    cells = [row[column] for row in table.head if row[column:]]
    return len(set(cells)) == len(cells)


def _has_doubtful_names(table: Table, spare: list[int]) -> bool:
    """Whether only one end is named as such, or the first column may hold the rows' own ids."""
    if not table.header:
        return False
    names = [table.header[column] for column in spare[:2]]
    are_row_ids = plain(names[0]).endswith("id") and _never_repeats(table, spare[0])
    half_named = find_name(table.header, [SOURCE, TARGET]) is not None
    return half_named or (are_row_ids and len(table.head) > 2 and may_be_two_kinds(names))


def refuse_likelier_ends(table: Table, frame: Any, columns: list[int], links: Links) -> None:
    """Refuse rows like "time i j", where two other columns share far more names than the ends."""
    others = [column for column in table.columns if column > max(columns)]
    if not others or len(frame) < 3:
        return
    sources, targets = links.used_by_side()
    shared = (sources & targets).mean()
    # Row numbers share many names with the nodes by chance.
    is_counter = len(frame) >= 10 and table.counts_rows(frame, columns[0])
    if shared >= 0.1 and not is_counter:
        return
    enough = max(0.25, 0.8 * shared)
    # The second column may also be the stranger, as in "1 likes 2".
    alike = len({links.names[end].isdecimal() for end in links.ends[:, 0]}) == 1
    for end in columns[1:] if alike else columns:
        names = set(map(str, frame[end].unique().tolist()))
        for other in others:
            cells = set(map(str, frame[other].unique().tolist()))
            common = len(names & cells)
            differs = (frame[end].head(100).astype(str) != frame[other].head(100).astype(str)).any()
            if differs and common > max(1, enough * len(names | cells)):
                pair = [table.key(column) for column in sorted([end, other])]
                raise table.error(
                    0,
                    f"the ends may be the columns {[table.key(c) for c in columns]}, or {pair}, "
                    f"which share more names; pass source={pair[0]!r}, target={pair[1]!r} or the "
                    "other two",
                )


def may_be_two_kinds(names: list[str]) -> bool:
    """True for columns like user and item; not for source and target, or follower and followee."""
    stems = [re.sub("(id|name|code|index|number)$", "", plain(name)) for name in names]
    if named_ends(names) or named_ends(stems) or any(map(_ROLES.search, stems)):
        return False
    first, second = stems
    are_akin = first[:4] == second[:4] or first[-4:] == second[-4:]
    return not are_akin and not all(stem[-1:].isdecimal() for stem in stems)
