"""Which strains a sample holds."""
