"""deML (Renaud et al. 2015) as a setting of the engine: equal priors, and qualities at face value."""
