"""Illumina run folders: what they hold, and their clusters as reads."""
