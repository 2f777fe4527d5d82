"""Strain calls on real genomes: the parts that `strain_cases.py` and `panel_trials.py` share."""
