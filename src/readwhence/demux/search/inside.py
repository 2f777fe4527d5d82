"""Barcodes inside a long read, which show that it is two molecules joined.

Each word of a barcode with its flanks, on either strand, proposes a place, which the pair HMM then weighs.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from readwhence.demux.search.probe import Probe
from readwhence.demux.search.window import FIRST, Window, fill, room_for_window, weigh
from readwhence.engine.arrays import Bytes, Flags, Floats, Ints, int64
from readwhence.engine.dna import reverse_complement
from readwhence.engine.jit import inline, kernel
from readwhence.formats.batch import BASES, LENGTH, Batch
from readwhence.formats.kits import Flanks

_WORD = 12
_WORD_MASK = (1 << 2 * _WORD) - 1
_SLACK = 6  # bases either way, by which indels may have moved a barcode from where its word puts it
# In nats: a random place gives so much in one read of 10 kb in some thousands, and flanks must not do it alone.
_LEAST_EVIDENCE, _LEAST_OF_BARCODE = 18.0, 7.0


class Words(NamedTuple):
    is_word: Bytes  # a bit for each word
    words: Ints  # sorted
    offsets: Ints  # from the word's last base to the barcode's start, along the barcode's strand
    is_reverse: Flags


@inline
def _two_bits(letter: int) -> int:
    """Of A, C, G or T in either case, without a table."""
    return int64(letter) >> 1 & 3


def words_of(barcodes: Sequence[str], flanks: Flanks) -> Words:
    found: dict[int, tuple[int, bool]] = {}
    for text in (flanks.before + barcode + after for barcode in barcodes for after in flanks.after):
        for is_reverse, strand in enumerate((text, reverse_complement(text))):
            word = 0
            for end, letter in enumerate(strand.encode()):
                word = (word << 2 | letter >> 1 & 3) & _WORD_MASK
                if end + 1 >= _WORD:
                    found[word] = len(flanks.before) - (len(text) - 1 - end if is_reverse else end), bool(is_reverse)
    words, is_word = np.array(sorted(found), np.int64), np.zeros(_WORD_MASK // 8 + 1, np.uint8)
    np.bitwise_or.at(is_word, words >> 3, (1 << (words & 7)).astype(np.uint8))
    places = np.array([found[word] for word in words.tolist()], np.int64).reshape(-1, 2)
    return Words(is_word, words, places[:, 0].copy(), places[:, 1].astype(bool))


class _Search(NamedTuple):
    probe: Probe
    window: Window
    prior: Floats
    lead: int  # columns before the place proposed for a barcode
    columns: int
    likelihoods: Floats


@inline
def _holds_barcode(search: _Search, batch: Batch, read: int, is_reverse: bool, start: int) -> bool:
    probe, window = search.probe, search.window
    fill(window, probe, batch, read, is_reverse, start - search.lead, search.columns)
    unknown, site = weigh(window, probe, search.prior, search.columns, search.lead + _SLACK + 1, search.likelihoods)
    likelihood = search.likelihoods[site.barcode]
    return bool(likelihood > max(math.exp(_LEAST_EVIDENCE), math.exp(_LEAST_OF_BARCODE) * unknown))


@kernel
def _find_inside(batch: Batch, margins: Ints, words: Words, search: _Search, has_barcode: Flags) -> None:
    for read, row in enumerate(batch.fields):
        low, high = margins[0, read], row[LENGTH] - margins[1, read]
        word, tried = 0, -row[LENGTH]
        for offset, letter in enumerate(batch.data[row[BASES] + low : row[BASES] + max(high, low)]):
            word = (word << 2 | _two_bits(letter)) & _WORD_MASK
            if words.is_word[np.uint64(word >> 3)] >> (word & 7) & 1 and offset + 1 >= _WORD:
                number, position = np.searchsorted(words.words, word), low + offset
                is_reverse = words.is_reverse[number]
                start = (row[LENGTH] - 1 - position if is_reverse else position) + words.offsets[number]
                if abs(start - tried) > _SLACK // 2 and _holds_barcode(search, batch, read, is_reverse, start):
                    has_barcode[read] = True
                    break
                tried = start


def has_barcode_inside(batch: Batch, margins: Ints, probe: Probe, words: Words) -> Flags:
    """`margins` are [end, read]: the bases that belong to the ends' own barcodes."""
    lead = len(probe.before) + _SLACK
    columns, has_barcode = lead + _SLACK + probe.tail, np.zeros(batch.size, bool)
    window = room_for_window(probe, columns)
    prior = np.zeros_like(window.row)
    prior[FIRST + lead - _SLACK : FIRST + lead + _SLACK + 1] = 1
    search = _Search(probe, window, prior, lead, columns, np.zeros(len(probe.codes)))
    _find_inside(batch, np.ascontiguousarray(margins), words, search, has_barcode)
    return has_barcode
