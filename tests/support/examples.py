"""How many examples the property tests try. ROLLSCOPE_EXAMPLES=100 tries a hundred times as many."""

import os


def seeds(usual):
    return range(usual * int(os.environ.get("ROLLSCOPE_EXAMPLES", 1)))
