"""Batches as FASTQ text."""

from typing import NamedTuple

import numpy as np

from readwhence.engine.arrays import Bytes, Ints
from readwhence.engine.jit import kernel
from readwhence.engine.memory import copy_bytes
from readwhence.engine.text import NEWLINE, PLUS, Texts, put_byte
from readwhence.formats import bam
from readwhence.formats.batch import BASES, COMMENT_END, LENGTH, NAME, NO_QUALITY, QUALITIES, Batch
from readwhence.formats.fastq import AT

_COLON, _UNKNOWN_QUALITY = b':"'  # Q1, which samtools also writes for a read without qualities


class Records(NamedTuple):
    data: Bytes
    spans: Ints  # [read or pair, 2]: where its bytes start and end


@kernel
def _find_plain_records(batch: Batch, spans: Ints) -> bool:
    """Note where the FASTQ records lie, if all are already just as we would write them."""
    for read in range(len(spans)):
        row = batch.fields[read]
        end = row[QUALITIES] + row[LENGTH]
        if row[BASES] != row[COMMENT_END] + 1 or row[QUALITIES] != row[BASES] + row[LENGTH] + 3:
            return False
        if batch.data[end] != NEWLINE:
            return False
        spans[read, 0], spans[read, 1] = row[NAME] - 1, end + 1
    return True


@kernel
def _write_fastq(named: Batch, template: Batch, umis: Texts, records: Records) -> None:
    out, at = records.data, 0
    for read in range(len(records.spans)):
        records.spans[read, 0] = at
        name, name_end = named.fields[read, NAME], bam.template_name_end(named, read)
        at = copy_bytes(out, put_byte(out, at, AT), named.data, name, name_end - name)
        umi_length = (umis.starts[read + 1] - umis.starts[read]) // 2
        if umi_length > 0:
            at = copy_bytes(out, put_byte(out, at, _COLON), umis.data, umis.starts[read], umi_length)
        at = copy_bytes(out, at, named.data, name_end, named.fields[read, COMMENT_END] - name_end)
        row = template.fields[read]
        at = copy_bytes(out, put_byte(out, at, NEWLINE), template.data, row[BASES], row[LENGTH])
        start = put_byte(out, put_byte(out, put_byte(out, at, NEWLINE), PLUS), NEWLINE)
        at = copy_bytes(out, start, template.data, row[QUALITIES], row[LENGTH])
        if at > start and out[start] == NO_QUALITY:
            out[start:at] = _UNKNOWN_QUALITY
        records.spans[read, 1] = at = put_byte(out, at, NEWLINE)


def as_they_are(batch: Batch) -> Records | None:
    """The records where they lie, if they need no rewriting."""
    spans = np.empty((batch.size, 2), np.int64)
    return Records(batch.data, spans) if _find_plain_records(batch, spans) else None


def write_fastq(named: Batch, template: Batch | None = None, umis: Texts | None = None) -> Records:
    """The records, end to end. A `template` gives other bases and qualities.

    Each of `umis` is bases and then as many qualities; the bases are added to the read's name.
    """
    umis = umis or Texts(np.zeros(0, np.uint8), np.zeros(named.size + 1, np.int64))
    out = np.empty(len(named.data) + len(umis.data) + 8 * named.size, np.uint8)
    spans = np.empty((named.size, 2), np.int64)
    _write_fastq(named, template or named, umis, Records(out, spans))
    return Records(out[: spans[-1:, 1].sum()], spans)
