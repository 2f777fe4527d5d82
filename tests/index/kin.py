"""Relatives of a genome, made from its letters."""

from mapping.samples import substituted


def diverged(random, letters, share):
    return substituted(letters, random.sample(range(len(letters)), round(share * len(letters))))


def in_pieces(letters, size, kept=1):
    return [letters[at : at + round(size * kept)] for at in range(0, len(letters), size)]


def named(database, groups):
    return [[database.names[number] for number in group] for group in groups]
