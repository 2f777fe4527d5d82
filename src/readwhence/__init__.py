"""Which sample, and which strain, a sequencing read came from, and how sure that is."""

__version__ = "0.1.0"
