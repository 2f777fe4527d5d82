"""Reference genomes: how they are stored, grouped into species and lineages, and compared."""
