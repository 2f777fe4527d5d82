"""Base modifications (MM and ML; SAMtags, "Base modifications") of a read that is cut.

MM lists groups such as `C+mh?,5,0;`: a base, a strand, the modifications, and then for each call the number of such
bases skipped before it. ML has a probability for each call and modification. Both follow the read as it was
sequenced, so reversing a read leaves them right, and cutting it does not.
"""

import numpy as np

from readwhence.engine.arrays import Bytes, Ints, int64
from readwhence.engine.jit import helper, inline
from readwhence.engine.memory import copy_bytes, peek, poke
from readwhence.engine.text import ZERO, put_byte, put_integer
from readwhence.formats import bam

ABSENT = UNSOUND = -1
_COMMA, _SEMICOLON, _NINE, _LETTER_A, _ANY_BASE, _T, _U = b",;9ANTU"


@inline
def _is_kept(kept: Ints, position: int) -> bool:
    found = False
    for piece in range(len(kept)):
        found |= kept[piece, 0] <= position < kept[piece, 1]
    return found


@inline
def _read_number(data: Bytes, at: int, most: int) -> tuple[int, int]:
    """The number at `at`, capped at `most`, and where it ends."""
    number = 0
    while ZERO <= data[at] <= _NINE:
        number, at = min(10 * number + int64(data[at]) - ZERO, most), at + 1
    return number, at


@inline
def _read_heading(data: Bytes, at: int) -> tuple[int, int]:
    """How many modifications a group names, and where its calls start. A ChEBI number names one."""
    letters = 0
    while data[at] != _COMMA and data[at] != _SEMICOLON and data[at] != 0:
        letters, at = letters + (data[at] >= _LETTER_A), at + 1
    return max(letters - 1, 1), at  # the first letter is the base


@helper
def _cut_calls(
    out: Bytes, at: int, calls: Bytes, bases: Bytes, kept: Ints, scores: Bytes, kept_scores: Bytes
) -> tuple[int, int]:
    """Write the text of MM at `at`, and fill `kept_scores`. Return where the text ends, and the scores kept.

    `calls` is MM's text with its final zero, and `scores` are ML's values, if there are any.
    """
    cursor = scores_read = scores_kept = 0
    while calls[cursor] != 0:
        base = _T if calls[cursor] == _U else calls[cursor]
        modifications, heading_end = _read_heading(calls, cursor)
        at, cursor = copy_bytes(out, at, calls, cursor, heading_end - cursor), heading_end
        position, skipped_and_kept = -1, 0
        while calls[cursor] == _COMMA:
            if not ZERO <= calls[cursor + 1] <= _NINE:
                return UNSOUND, 0
            to_skip, cursor = _read_number(calls, cursor + 1, len(bases))
            while to_skip >= 0:
                position += 1
                if position == len(bases):
                    return UNSOUND, 0
                if base == _ANY_BASE or bases[position] == base:
                    skipped_and_kept += to_skip > 0 and _is_kept(kept, position)
                    to_skip -= 1
            if _is_kept(kept, position):
                at, skipped_and_kept = put_integer(out, put_byte(out, at, _COMMA), skipped_and_kept), 0
                if scores_read + modifications <= len(scores):
                    scores_kept = copy_bytes(kept_scores, scores_kept, scores, scores_read, modifications)
            scores_read += modifications
        if calls[cursor] != _SEMICOLON:
            return UNSOUND, 0
        at, cursor = put_byte(out, at, _SEMICOLON), cursor + 1
    if len(scores) and scores_read != len(scores):
        return UNSOUND, 0
    return put_byte(out, at, 0), scores_kept


@helper
def put_cut_modifications(
    out: Bytes, at: int, data: Bytes, mm: int, mm_end: int, ml: int, bases: Bytes, kept: Ints
) -> int:
    """Write MM and ML for the `kept` [piece, start and end] of `bases`, or nothing if they do not fit the read.

    `mm` and `ml` are where the tags start in `data`; `ml` may be ABSENT.
    """
    scores = data[:0]
    if ml != ABSENT:
        if data[ml + 2] != bam.ARRAY or bam.VALUE_SIZES[data[ml + bam.TAG_HEAD]] != 1:
            return at
        first_score = ml + bam.ARRAY_HEAD
        scores = data[first_score : first_score + int64(peek(data, first_score - 4, np.uint32))]
    # MM cannot grow, so the scores wait where they would lie if it kept its size.
    waiting = out[at + mm_end - mm + bam.ARRAY_HEAD :]
    text = copy_bytes(out, at, data, mm, bam.TAG_HEAD)
    end, count = _cut_calls(out, text, data[mm + bam.TAG_HEAD : mm_end], bases, kept, scores, waiting)
    if end == UNSOUND:
        return at
    if ml != ABSENT:
        end = poke(out, copy_bytes(out, end, data, ml, bam.TAG_HEAD + 1), np.uint32(count))
        for score in range(count):
            end = put_byte(out, end, waiting[score])
    return end
