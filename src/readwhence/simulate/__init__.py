"""Reads and pools with a known truth."""
