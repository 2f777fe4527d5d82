"""The SNPs, indels and consensus of a sample's main strains."""
