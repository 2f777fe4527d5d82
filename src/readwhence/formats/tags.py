"""Carrying a read's BAM tags into a new record: each is kept, brought up to date, or removed."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from readwhence.engine.arrays import Bytes, Ints, int64
from readwhence.engine.dna import COMPLEMENT
from readwhence.engine.jit import helper, inline
from readwhence.engine.memory import copy_bytes, peek, poke
from readwhence.engine.text import put_byte
from readwhence.formats import bam
from readwhence.formats.batch import BASES, FLAG, HARD_CLIPPED, LENGTH, TAGS, TAGS_END, Batch
from readwhence.formats.modifications import ABSENT, put_cut_modifications

WHOLE_READ = np.array([[0, np.iinfo(np.int32).max]])  # [piece, start and end]
GROUP_TAGS = ("RG", "LB", "PU")  # must agree with the header's read groups

(
    _KEEP,
    _REMOVE,
    _REMOVE_IF_CUT,
    _REMOVE_IF_PER_BASE,
    _MODIFICATION_CALLS,
    _MODIFICATION_DETAIL,
    _QUERY_START,
    # The rest have a value for each base, in the order that their names say.
    _LIKE_QUAL,
    _LIKE_SEQ,
    _AS_SEQUENCED,
    _LAST_BASE_FIRST,
) = range(11)

# A name alone stands for tags of any type. Programs share some of the names for local use, and there the type tells
# them apart: tp:A is minimap2's and tp:B is Ultima's; ts:A is minimap2's and ts:i is Dorado's.
_TAGS_BY_RULE = {
    _REMOVE: [
        "AM AS BQ CC CG CM CP H0 H1 H2 HI IH MC MD MQ NH NM PQ Q2 R2 SA SM:i TS:A UQ",  # SAMtags: alignment and mate
        "X0 X1 XA XG:i XM:i XN:i XO:i XS XT:A YF:Z YS:i YT:Z",  # BWA and Bowtie 2
        "cm cs de dv ms nn rl s1 s2 tp:A ts:A zd mc:f mg:f",  # minimap2 and pbmm2
        "jI jM nM uT XG:Z XR:Z",  # STAR and Bismark
        "ct:Z do:Z DT:Z ZQ:Z",  # samtools and Picard: pairs, duplicates and BAQ
        "gc gn gq",  # our own
    ],
    _REMOVE_IF_PER_BASE: ["XM:Z"],  # Bismark's methylation calls; to Drop-seq, a UMI
    # Nanopore's move table, PacBio's end of the query, and Ion Torrent's and Picard's places in the whole read
    _REMOVE_IF_CUT: ["mv:B qe:i ZA:i ZF:i XT:i PT:Z"],
    _QUERY_START: ["qs:i"],  # PacBio's, if there is a qe; to Dorado, the mean quality
    _MODIFICATION_CALLS: ["MM:Z Mm:Z"],
    _MODIFICATION_DETAIL: ["ML Ml MN"],
    _LIKE_QUAL: ["OQ:Z U2:Z BD:Z BI:Z tp:B t0:Z"],
    _LIKE_SEQ: ["E2:Z"],
    _AS_SEQUENCED: ["ip:B pw:B fi:B fp:B dq:Z dt:Z iq:Z mq:Z sq:Z st:Z"],  # PacBio's kinetics and qualities
    _LAST_BASE_FIRST: ["ri:B rp:B"],  # PacBio's kinetics of the other strand
}
_SAM_TYPES = "iAfZHB"
_SAM_TYPE_OF = np.zeros(256, np.uint8)  # BAM's integers of every size are SAM's i
_SAM_TYPE_OF[list(_SAM_TYPES.encode())] = range(len(_SAM_TYPES))
_MM, _ML, _DRAFT_ML, _MN, _QE = map(bam.tag_code, ("MM", "ML", "Ml", "MN", "qe"))


@cache
def tag_rules(replaced: tuple[str, ...] = ()) -> Bytes:
    """What becomes of each [type, name] of tag, when the caller writes those in `replaced` anew."""
    rules = np.zeros((len(_SAM_TYPES), 1 << 16), np.uint8)

    def set_rule(tags: Iterable[str], rule: int) -> None:
        for name, _, kind in (tag.partition(":") for tag in tags):
            rules[_SAM_TYPES.index(kind) if kind else slice(None), bam.tag_code(name)] = rule

    for rule, lines in _TAGS_BY_RULE.items():
        set_rule(" ".join(lines).split(), rule)
    set_rule(replaced, _REMOVE)
    return rules


@inline
def _values(data: Bytes, tag: int, end: int) -> tuple[int, int, int]:
    """Of a text or array tag: where its values start, their size in bytes, and their number."""
    if data[tag + 2] == bam.ARRAY:
        size = int64(bam.VALUE_SIZES[data[tag + bam.TAG_HEAD]])
        return tag + bam.ARRAY_HEAD, size, (end - tag - bam.ARRAY_HEAD) // size
    return tag + bam.TAG_HEAD, 1, end - tag - bam.TAG_HEAD - 1


@helper
def _put_per_base(
    out: Bytes, at: int, data: Bytes, tag: int, end: int, rule: int, kept: Ints, reversals: tuple[bool, bool]
) -> int:
    """The values of the kept bases. `reversals` says if SEQ was reversed in the input, and if it will be now."""
    source, size, length = _values(data, tag, end)
    was_reversed, is_reversed = reversals
    if rule >= _AS_SEQUENCED:
        was_reversed = is_reversed = rule == _LAST_BASE_FIRST
    at = first = copy_bytes(out, at, data, tag, source - tag)
    for turn in range(len(kept)):
        piece = len(kept) - 1 - turn if is_reversed else turn
        start, stop = kept[piece, 0], min(kept[piece, 1], length)
        if was_reversed:
            start, stop = length - stop, length - start
        if was_reversed == is_reversed:
            at = copy_bytes(out, at, data, source + start * size, (stop - start) * size)
            continue
        for value in range(source + (stop - 1) * size, source + (start - 1) * size, -size):
            for byte in range(value, value + size):
                at = put_byte(out, at, COMPLEMENT[data[byte]] if rule == _LIKE_SEQ else data[byte])
    if data[tag + 2] != bam.ARRAY:
        return put_byte(out, at, 0)
    poke(out, first - 4, np.uint32((at - first) // size))
    return at


@inline
def _is_stated_length(data: Bytes, tag: int, length: int) -> bool:
    size = int64(bam.VALUE_SIZES[data[tag + 2]])
    return size > 0 and peek(data, tag + bam.TAG_HEAD, np.int64) & ((1 << 8 * size) - 1) == length


@helper
def _put_modifications(out: Bytes, at: int, batch: Batch, read: int, mm: int, kept: Ints, kept_length: int) -> int:
    """MM, ML and MN; or none of them, if they were made for other bases than the input's."""
    data, row = batch.data, batch.fields[read]
    tags, end, length = row[TAGS], row[TAGS_END], row[LENGTH]
    mn = bam.find_tag(data, tags, end, _MN)
    if mn == ABSENT and row[FLAG] & HARD_CLIPPED:
        return at
    if mn != ABSENT and not _is_stated_length(data, mn, length):
        return at
    ml = bam.find_tag(data, tags, end, _ML if peek(data, mm, np.uint16) == _MM else _DRAFT_ML)
    bases = data[row[BASES] : row[BASES] + length]
    written = put_cut_modifications(out, at, data, mm, bam.tag_end(data, mm, end), ml, bases, kept)
    if written == at or mn == ABSENT:
        return written
    return bam.put_integer_tag(out, written, _MN, kept_length)


@helper
def carry_tags(out: Bytes, at: int, batch: Batch, read: int, rules: Bytes, kept: Ints, is_reversed: bool) -> int:
    """Write a read's tags for a record that holds its `kept` bases, reverse-complemented if `is_reversed`.

    `kept` is [piece, start and end] in the read as sequenced, in order and without overlaps. The tags grow by three
    bytes at most.
    """
    data, row = batch.data, batch.fields[read]
    length, kept_length = row[LENGTH], 0
    for piece in range(len(kept)):
        kept_length += min(kept[piece, 1], length) - kept[piece, 0]
    is_hard_clipped = row[FLAG] & HARD_CLIPPED != 0
    is_cut = kept_length != length or is_hard_clipped
    reversals = (row[FLAG] & bam.REVERSE != 0, is_reversed)
    tag, has_modifications = row[TAGS], False
    while tag < row[TAGS_END]:
        end = bam.tag_end(data, tag, row[TAGS_END])
        rule = rules[_SAM_TYPE_OF[data[tag + 2]], peek(data, tag, np.uint16)]
        is_copied = rule == _KEEP
        if rule >= _LIKE_QUAL:
            if _values(data, tag, end)[2] == length:
                at = _put_per_base(out, at, data, tag, end, rule, kept, reversals)
            else:  # empty, or another program's tag of the same name; or else of the bases before a hard clip
                is_copied = not is_hard_clipped
        elif rule == _REMOVE_IF_PER_BASE:
            is_copied = _values(data, tag, end)[2] != length
        elif rule == _QUERY_START:
            is_copied = not is_cut or bam.find_tag(data, row[TAGS], row[TAGS_END], _QE) == ABSENT
        elif rule == _MODIFICATION_CALLS and is_cut:
            if not has_modifications:
                at = _put_modifications(out, at, batch, read, tag, kept, kept_length)
            has_modifications = True
        elif rule != _KEEP and rule != _REMOVE:
            is_copied = not is_cut
        if is_copied:
            at = copy_bytes(out, at, data, tag, end - tag)
        tag = end
    return at
