"""The fast way through a long table of links, for files whose every row is plain.

It gives up at anything unusual. pandas then reads the file, and errors know their line.
"""

import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from neuromap_pyg._kernels.runtime.threads import run_ranges
from neuromap_pyg.datasets import link_rows
from neuromap_pyg.datasets.links import number_integers, number_names, renumber
from neuromap_pyg.datasets.text_table import Table, open_file

MIN_SIZE = 1 << 20  #: bytes below which loading the kernels costs more than they save
_BLOCK = 1 << 19  # characters; few enough to stay in the CPU's cache
_MAX_NAME = 96  # bytes; every cell takes as many as the longest name may have


class _Block(NamedTuple):
    ends: np.ndarray  #: ids [2, rows], or names as words [2 × rows, words]
    weight: np.ndarray


def read_plain_file(
    head: Table, encoding: str, markers: str, ends: list[int], weights: int | None, integers: bool
) -> tuple[list[str], np.ndarray, np.ndarray | None] | None:
    """The names, links [2, rows] and weights of the file whose first lines are `head`."""
    length = 0
    if not integers:
        longest = max(len(row[end].encode()) for row in head.head for end in ends if row[end:])
        length = (longest + 8) // 8 * 8
    while length <= _MAX_NAME:
        with open_file(head.path, encoding, newline="\n") as file:
            top = head.text[: head.start]
            if (
                "".join(file.readline() for _ in range(top.count("\n"))).replace("\r\n", "\n")
                != top
            ):
                return None
            texts = iter(lambda: file.read(_BLOCK) + file.readline(), "")
            blocks = _scan(texts, head, ends, weights, length, markers)
        if blocks is not None:
            names, links = _named(blocks, length) if length else _numbered(blocks)
            if "" in names:
                return None
            return names, links, None if weights is None else np.concatenate([b[1] for b in blocks])
        length = 2 * length or 16  # a name further down may be longer, or no number
    return None


def read_plain_numbers(table: Table, weights: int | None) -> tuple[np.ndarray, np.ndarray] | None:
    """The first two columns of a table in memory as int64 [2, rows], and the weights."""

    def texts() -> Iterator[str]:
        start = table.start
        while start < len(table.text):
            stop = table.text.find("\n", start + _BLOCK) + 1 or len(table.text)
            yield table.text[start:stop]
            start = stop

    if len(table.text) - table.start < MIN_SIZE:
        return None
    blocks = _scan(texts(), table, [0, 1], weights, 0, "")
    if not blocks:
        return None
    return np.concatenate([b.ends for b in blocks], 1), np.concatenate([b.weight for b in blocks])


def _scan(
    texts: Iterator[str],
    table: Table,
    ends: list[int],
    weights: int | None,
    length: int,
    markers: str,
) -> list[_Block] | None:
    roles = np.full(table.width, link_rows.UNUSED)
    roles[ends] = link_rows.SOURCE, link_rows.TARGET
    if weights is not None:
        roles[weights] = link_rows.WEIGHT
    marks = ord(table.separator), ord("," if table.decimal == "," != table.separator else ".")
    pending, blocks = enumerate(texts), dict[int, _Block]()
    failed, turn = threading.Event(), threading.Lock()

    def work(_start: int, _stop: int) -> None:
        while not failed.is_set():
            with turn:
                index, text = next(pending, (0, ""))
            if not text:
                return
            data = np.frombuffer((text if text[-1] == "\n" else text + "\n").encode(), np.uint8)
            lines = np.count_nonzero(data == ord("\n"))
            ids = np.empty((2, 0 if length else lines), np.int64)
            names = np.zeros((lines if length else 0, 2, length), np.uint8)
            weight = np.empty(0 if weights is None else lines)
            rows = link_rows.scan_rows(data, *marks, roles, ids, names, weight)
            if rows < 0 or any(marker in text for marker in markers):  # perhaps a comment
                failed.set()
            found = names[:rows].reshape(-1, length).view(np.int64) if length else ids[:, :rows]
            blocks[index] = _Block(found, weight[:rows])

    run_ranges(work, list(range(torch.get_num_threads() + 1)))
    return None if failed.is_set() else [blocks[index] for index in range(len(blocks))]


def _numbered(blocks: list[_Block]) -> tuple[list[str], np.ndarray]:
    ends = np.concatenate([block.ends for block in blocks], axis=1)
    if blocks[0].ends.max(initial=0) <= 4 * ends.size:
        ids, ends = number_integers(ends)
    else:
        table = link_rows.KeyTable(1)
        codes = table.number(ends.reshape(-1, 1))
        ids, position = number_integers(table.keys()[:, 0])
        ends = renumber(codes, position).reshape(2, -1)
    return list(map(repr, ids.tolist())), ends


def _named(blocks: list[_Block], length: int) -> tuple[list[str], np.ndarray]:
    table = link_rows.KeyTable(length // 8)
    codes = np.concatenate([table.number(block.ends).reshape(-1, 2).T for block in blocks], axis=1)
    written = table.keys().view(f"S{length}").ravel().tolist()
    names, position = number_names(np.array([name.decode() for name in written], object))
    return names, renumber(codes, position)
