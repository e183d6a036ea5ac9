"""Scan the plain rows of an edge list, and number the distinct names in them."""

import numpy as np

from neuromap_pyg._kernels.runtime.threads import kernel

SOURCE, TARGET, WEIGHT, UNUSED = range(4)
_TAB, _LF, _CR, _SPACE, _QUOTE, _PLUS, _MINUS, _ZERO, _E = b'\t\n\r "+-0e'
_ONE = np.uint64(1)  # unsigned positions spare Numba's checks for negative ones
_POWERS = 10.0 ** np.arange(64)


@kernel
def scan_rows(
    text: np.ndarray,
    separator: int,
    point: int,
    roles: np.ndarray,
    ids: np.ndarray,
    names: np.ndarray,
    weight: np.ndarray,
) -> int:
    """Fill `ids` int64 [2, rows] or, if that is empty, zeroed `names` uint8 [rows, 2, length].

    `text` ends in a line break; `roles` gives each column's meaning. Returns the number of rows,
    or −1 at the first thing that is not plain, such as a sign, a leading zero or a missing cell.
    """
    last_needed = len(roles) - 1
    while roles[last_needed] == UNUSED:
        last_needed -= 1
    other_separator = _TAB if separator == _SPACE else separator
    padding = _TAB if separator == _SPACE else _SPACE
    at, row, column = np.uint64(0), 0, 0
    while at < np.uint64(len(text)):
        while text[at] == _SPACE or text[at] == padding:
            at += _ONE
        if text[at] == _LF or text[at] == _CR:
            if 0 < column <= last_needed:
                return -1
            at, row, column = at + _ONE, row + (column > 0), 0
            continue
        if column == len(roles) or row == max(ids.shape[1], len(names)):
            return -1
        role, start = roles[column], at
        if role == WEIGHT:
            at, weight[row] = _number(text, at, point)
        elif role != UNUSED and ids.shape[1]:
            value = 0
            while _is_digit(text[at]):
                value = 10 * value + (text[at] - _ZERO)
                at += _ONE
            if at - start > 18 or (text[start] == _ZERO and at - start > 1):
                return -1
            ids[role, row] = value
        else:
            quoted = text[at] == _QUOTE
            at = start = at + np.uint64(quoted)
            byte = text[at]
            while byte != _LF and byte != _CR and byte != _QUOTE and byte != 0:
                if not quoted and ((byte == separator) | (byte == other_separator)):
                    break
                if role != UNUSED:
                    if at - start == names.shape[2]:
                        return -1
                    names[row, role, at - start] = byte
                at += _ONE
                byte = text[at]
            if quoted != (byte == _QUOTE):
                return -1
            at += np.uint64(quoted)
        if at == start and role != UNUSED:
            return -1
        while text[at] == _SPACE and separator != _SPACE:
            at += _ONE
        if text[at] == separator or text[at] == other_separator:
            at += _ONE
        elif text[at] != _LF and text[at] != _CR:
            return -1
        column += 1
    return row


@kernel(inline="always")
def _is_digit(byte: int) -> bool:
    return _ZERO <= byte < _ZERO + 10


@kernel(inline="always")
def _number(text: np.ndarray, start: np.uint64, point: int) -> tuple[np.uint64, float]:
    """Where a number like 12, 0.5 or 1e-05 ends, and its value; `start` if there is none."""
    at, value, digits, whole = start, 0.0, 0, -1
    while _is_digit(text[at]) or (text[at] == point and whole < 0):
        if text[at] == point:
            whole = digits
        else:
            value, digits = 10 * value + (text[at] - _ZERO), digits + 1
        at += _ONE
    scale = 0 if whole < 0 else whole - digits
    if text[at] | 32 == _E:
        sign = -1 if text[at + _ONE] == _MINUS else 1
        at += _ONE + np.uint64(text[at + _ONE] == _MINUS or text[at + _ONE] == _PLUS)
        power, digits = 0, digits * _is_digit(text[at])
        while _is_digit(text[at]) and power < 1000:
            power = 10 * power + (text[at] - _ZERO)
            at += _ONE
        scale += sign * power
    if not 0 < digits < 64 or abs(scale) >= len(_POWERS):
        return start, 0.0
    return at, value / _POWERS[-scale] if scale < 0 else value * _POWERS[scale]


class KeyTable:
    """Numbers rows of int64 words in order of first appearance."""

    def __init__(self, width: int) -> None:
        self.count = 0
        self._slots = np.zeros((1 << 12, width + 1), np.int64)  # a key's number + 1, then the key

    def number(self, keys: np.ndarray) -> np.ndarray:
        codes, done = np.empty(len(keys), np.int64), 0
        while True:
            added, self.count = _insert(self._slots, self.count, keys[done:], codes[done:])
            done += added
            if done == len(keys):
                return codes
            known = self.keys()
            self._slots = np.zeros((4 * len(self._slots), self._slots.shape[1]), np.int64)
            _insert(self._slots, 0, known, np.empty(len(known), np.int64))

    def keys(self) -> np.ndarray:
        used = self._slots.compress(self._slots[:, 0] > 0, axis=0)
        keys = np.empty((self.count, used.shape[1] - 1), np.int64)
        keys[used[:, 0] - 1] = used[:, 1:]
        return keys


@kernel
def _insert(slots: np.ndarray, count: int, keys: np.ndarray, codes: np.ndarray) -> tuple[int, int]:
    """Look up or add keys until the table is half full; how many, and the table's new count."""
    mask, batch = len(slots) - 1, 32
    for first in range(0, len(keys), batch):
        if 2 * (count + batch) > len(slots):
            return first, count
        stop = min(first + batch, len(keys))
        for row in range(first, stop):
            mixed = 0
            for word in range(keys.shape[1]):
                mixed = (mixed ^ keys[row, word] ^ (keys[row, word] >> 32)) * 6364136223846793005
                mixed ^= mixed >> 29
            codes[row] = ((mixed * 2685821657736338717) >> 30) & mask
        # Touching a batch's slots first lets their cache misses overlap.
        touched = 0
        for row in range(first, stop):
            touched |= slots[codes[row], 0]
        for row in range(first, stop):
            slot = codes[row]
            while slots[slot, 0] > 0:
                differences = 0
                for word in range(keys.shape[1]):
                    differences |= slots[slot, word + 1] ^ keys[row, word]
                if differences == 0:
                    break
                slot = (slot + 1) & mask
            else:
                count += 1
                slots[slot, 0] = count
                for word in range(keys.shape[1]):
                    slots[slot, word + 1] = keys[row, word]
            codes[row] = slots[slot, 0] - 1 + min(touched, 0)  # never negative: keeps the touches
    return len(keys), count
