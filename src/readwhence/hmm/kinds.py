"""The model kinds. Apart from the models, so that the command line can list them without loading NumPy."""

FIXED_ORDERS = {"hmm0": 0, "hmm1": 1, "hmm2": 2}
DEFAULT_KIND = "context"
KINDS = (DEFAULT_KIND, "varhmm", *FIXED_ORDERS)

DEFAULT_MAX_ORDER, HIGHEST_ORDER = 3, 5
DEFAULT_MIN_COUNT = 100
