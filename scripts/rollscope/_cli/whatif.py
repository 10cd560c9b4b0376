"""`rollscope whatif`"""

import argparse
import difflib
import json
import math
import sys
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

from rollscope._base import layout
from rollscope._base.errors import RollscopeError
from rollscope._base.words import say
from rollscope._cli.iteration_list import iteration_list
from rollscope._emit.diagnosis_words import describe_iterations
from rollscope._emit.plain_text import paragraph
from rollscope._emit.what_if_words import describe_answers, lines, published
from rollscope._inspect.analysed_run import AnalysedRun
from rollscope._inspect.what_if import MOST_BY_DEFAULT, answers
from rollscope._model.routers import ROUTERS
from rollscope._model.stated import stated_in

_MOST_ENGINES = 4096


class _Values(NamedTuple):
    described: str
    parse: Callable[[str], Any]
    is_allowed: Callable[[Any], bool] = lambda value: True


def _one_of(*words: str) -> _Values:
    return _Values(f"{', '.join(words[:-1])} or {words[-1]}", str, words.__contains__)


def _number(text: str) -> float:
    return int(text) if text.isdigit() else float(text)


_COUNT = _Values("a whole number above 0", int, lambda value: 0 < value < 2**53)
_FACTOR = _Values("a number, 0 or more", _number, lambda value: 0 <= value <= 1e6)
_CHANGES = {
    "engines": (
        _Values(f"a whole number from 1 to {_MOST_ENGINES}", int, lambda value: 0 < value <= _MOST_ENGINES),
        "how many there are",
    ),
    "max_num_seqs": (_COUNT, "requests that an engine runs at once"),
    "kv_tokens": (_COUNT, "tokens that an engine's KV cache holds"),
    "max_num_batched_tokens": (_COUNT, "tokens in one step of an engine"),
    "prefix_cache": (_one_of("on", "off"), "on or off"),
    "router": (_one_of(*ROUTERS), ", ".join(ROUTERS)),
    "concurrency": (
        _Values(
            "a whole number above 0, or none",
            lambda text: text if text == "none" else int(text),
            lambda value: value == "none" or _COUNT.is_allowed(value),
        ),
        "trajectories at once, or none",
    ),
    "max_tokens": (_COUNT, "a cap on a reply"),
    "tool_scale": (_FACTOR, "a factor on the time of tool calls"),
    "keep_groups": (
        _Values("a share above 0, up to 1", _number, lambda value: 0 < value <= 1),
        "the share of whole prompt groups that the rollout waits for",
    ),
    "barrier": (_one_of("on", "off"), "off: a finished trajectory is replaced at once"),
}
_SETTINGS = {
    "engine_max_num_seqs": _COUNT,
    "engine_kv_tokens": _COUNT,
    "engine_max_num_batched_tokens": _COUNT,
    "engine_prefix_cache": _one_of("on", "off", "true", "false"),
    "gpus_per_engine": _Values("a number above 0", _number, lambda value: 0 < value < math.inf),
    "gpu_hour_price": _FACTOR,
}
_VALUES = {name: values for name, (values, _) in _CHANGES.items()} | _SETTINGS


def main(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "\n".join(
        [
            "changes (lists give every combination, as in engines=4,16 router=sticky,least_loaded):",
            *(f"  {name:24}{meaning}" for name, (_, meaning) in _CHANGES.items()),
            "\nsettings, which say how the recorded run was and override those that it was analysed with:",
            *(f"  {name}" for name in _SETTINGS),
        ]
    )
    parser.add_argument("out_dir", metavar="OUT_DIR", help="the outputs of an analysed run")
    parser.add_argument(
        "given",
        nargs="*",
        type=_name_and_values,
        metavar="NAME=VALUE[,VALUE...]",
        help="a change or a setting",
    )
    parser.add_argument(
        "--iterations",
        type=iteration_list,
        metavar="LIST",
        help=f"only these, as 12 or 1-4,7 (default: up to {MOST_BY_DEFAULT}, spread over the run)",
    )
    parser.add_argument("--format", choices=("table", "json"), default="table")
    options = parser.parse_intermixed_args(arguments)
    given = dict(options.given)
    if len(given) < len(options.given):
        parser.error("a name is given twice. List its values with commas, as in engines=4,16")

    run = AnalysedRun(options.out_dir)
    if not run.iterations:
        raise RollscopeError(f"{options.out_dir} has no iteration to replay.")
    settings = run.summary.get("settings", {}) | {
        name: given.pop(name)[0] for name in _SETTINGS if name in given
    }
    changes = [{}, *(dict(zip(given, values, strict=True)) for values in product(*given.values()) if values)]
    found, left_out = answers(run, options.iterations, changes, stated_in(settings))
    found = [published(each, settings) for each in found]

    if options.format == "json":
        print(json.dumps(found, indent=1))
    else:
        print(*lines(describe_answers(found, "en"), "en"), sep="\n")
    for reason in dict.fromkeys(map(say, left_out.values())):
        numbers = [layout.numbers_of(key)[0] for key, each in left_out.items() if say(each) == reason]
        note = paragraph(f"Left out, {describe_iterations(numbers, 'en')}: {reason}", "en", "- ")
        print(note, file=sys.stderr if options.format == "json" else sys.stdout)
    return 0


def _name_and_values(text: str) -> tuple[str, list[Any]]:
    name, _, listed = text.partition("=")
    if name not in _VALUES:
        similar = difflib.get_close_matches(name, _VALUES, n=1)
        advice = f"Did you mean {similar[0]}?" if similar else "--help lists them."
        raise argparse.ArgumentTypeError(f"there is no change {name!r}. {advice}")
    kind = _VALUES[name]
    try:
        values = [kind.parse(each.strip().lower()) for each in listed.split(",")]
    except ValueError:
        values = []
    if not values or not all(map(kind.is_allowed, values)) or (name in _SETTINGS and values[1:]):
        raise argparse.ArgumentTypeError(f"{name} takes {kind.described}, not {listed!r}")
    return name, list(dict.fromkeys(values))
