"""Barcodes that lie at no fixed place: near either end of a long read, or behind a spacer in either mate."""
