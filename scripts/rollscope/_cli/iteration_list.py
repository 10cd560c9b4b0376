"""A list of iterations on the command line."""

import argparse
import re


def iteration_list(text: str) -> list[range]:
    matches = [re.fullmatch(r"(\d+)(?:-(\d+))?", item.strip()) for item in text.split(",")]
    ranges = [range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0) for match in matches]
    if not all(ranges):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of numbers and rising ranges, as 1-4,7")
    return ranges
