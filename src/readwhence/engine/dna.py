"""Bases as small numbers: A, C, G, T are 0 to 3, so that 3 - code is the complement."""

import numpy as np

from readwhence.engine.arrays import Bytes

A, C, G, T, N = range(5)
LETTERS = np.frombuffer(b"ACGTN", np.uint8)
PHRED_OFFSET = 33


def byte_table(keys: bytes, values: bytes | range, default: int) -> Bytes:
    """A look-up table over all bytes, in which a key's lower case counts as the key."""
    table = np.full(256, default, np.uint8)
    table[list(keys.lower())] = table[list(keys)] = list(values)
    return table


CODE = byte_table(b"ACGT", range(4), N)  # letter to code; anything but a plain base is N
COMPLEMENT = byte_table(b"ACGTMRWSYKVHDB", b"TGCAKYWSRMBDHV", ord("N"))  # letter to letter


def encode(letters: str | bytes) -> Bytes:
    return CODE[np.frombuffer(letters.encode() if isinstance(letters, str) else letters, np.uint8)]


def decode(codes: Bytes) -> str:
    return LETTERS[codes].tobytes().decode()


def reverse_complement(letters: str) -> str:
    return COMPLEMENT[np.frombuffer(letters.encode(), np.uint8)][::-1].tobytes().decode()


def reverse_complement_codes(codes: Bytes) -> Bytes:
    """Any code from N up stays one."""
    return np.asarray(codes[::-1] ^ 3)
