"""File formats, and output that appears only when it is complete."""
