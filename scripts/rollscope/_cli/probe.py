"""`rollscope probe`: measure live servers."""

import argparse
import asyncio
import json
import math
import resource
import shlex
import ssl
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from rollscope._base.errors import RollscopeError
from rollscope.probe import Probe, Prompts, Replay, Sampling
from rollscope.probe._display import Progress, outcome_lines, status_line
from rollscope.probe._workload import read_prompts

_SIZES = ("requests", "concurrency", "max_tokens", "prompt_words")
_PENALTIES = ("repetition_penalty", "frequency_penalty", "presence_penalty")


def main(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> int:
    _add_server_options(parser)
    _add_workload_options(parser)
    _add_sampling_options(parser)
    options = parser.parse_intermixed_args(arguments)
    probe = Probe(
        options.urls,
        model=options.model,
        status_urls=options.status_url,
        api_key_env=options.api_key_env,
        timeout_s=options.timeout,
        tls=_tls(options),
    )
    if options.check:
        statuses = asyncio.run(probe.check())
        print(*map(status_line, statuses), sep="\n")
        return 0 if all(status.ready for status in statuses) else 1
    if not options.out:
        parser.error("give -o RUN_DIR, or --check")
    workload, sampling = _workload(parser, options), _sampling(options)
    _allow_many_connections()
    progress = Progress(workload, options.repeat)
    next_step = f"rollscope run {shlex.quote(str(options.out))}"
    run = probe.run(
        workload,
        options.out,
        sampling=sampling,
        repeat=options.repeat,
        on_status=progress.begin,
        on_response=progress.count,
    )
    try:
        with closing(progress):
            outcome = asyncio.run(run)
    except KeyboardInterrupt:
        if progress.bar is not None:
            print(f"Interrupted. What was measured is kept: {next_step}")
        raise
    print(*outcome_lines(outcome), f"For traces and a diagnosis: {next_step}", sep="\n")
    answered = {response.address for response in outcome.responses if not response.error}
    return 0 if len(answered) == len(outcome.engines) else 1


def _add_server_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("urls", nargs="+", metavar="URL", help="a server, such as http://HOST:PORT")
    parser.add_argument("-o", "--out", type=Path, metavar="RUN_DIR", help="the run directory to write")
    parser.add_argument("--check", action="store_true", help="only show each engine's readiness and load")
    add = parser.add_argument_group("servers").add_argument
    add("--model", help="default: the first that each server lists")
    add("--timeout", type=float, default=600, metavar="SECONDS", help="for a whole request (default 600)")
    key_help = "the variable that holds the API key (default %(default)s)"
    add("--api-key-env", default="ROLLSCOPE_API_KEY", metavar="NAME", help=key_help)
    add("--status-url", action="append", default=[], metavar="URL", help="each server's management port")
    add("--ca-file", metavar="PEM", help="the authority that signed the servers' certificates")
    add("--client-cert", metavar="PEM", help="a certificate for servers that ask for one")
    add("--client-key", metavar="PEM", help="its key, if in another file")


def _add_workload_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("workload (default: random words, replies of set lengths)").add_argument
    add("--prompt", action="append", default=[], metavar="TEXT", help="may be repeated")
    add("--prompt-ids", action="append", default=[], type=token_ids, metavar="1,2,3", help="may be repeated")
    add("--prompts", type=Path, metavar="FILE", help="one a line: text, or JSON in a .jsonl file")
    add("--prompt-words", type=int, metavar="N", help="in each random prompt (default 128)")
    add("--max-tokens", type=int, metavar="N", help="in each reply (default 128)")
    add("--requests", type=int, metavar="N", help="to each engine (default: at least 32)")
    add("--concurrency", type=int, metavar="N", help="on each engine (default 4)")
    add("--replay", type=Path, metavar="OUT_DIR", help="instead, replay an iteration of this analysed run")
    add("--iteration", type=int, metavar="N", help="the one to replay")
    add("--attempt", type=int, metavar="N", help="of that iteration (default: the last)")
    add("--repeat", type=int, default=1, metavar="N", help="send the workload N times, an iteration each")


def _add_sampling_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("sampling (default: the server's)").add_argument
    for name in ("temperature", "top_p", *_PENALTIES):
        add(_flag(name), type=number, metavar="X")
    add("--top-k", type=int, metavar="N")
    add("--seed", type=int, metavar="N")
    add("--extra", type=json_object, default={}, metavar="JSON", help="more fields for each request")


# argparse puts these three functions' names in its messages.
def token_ids(text: str) -> list[int]:
    return [int(part) for part in text.strip("[] ").replace(",", " ").split()]


def number(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


def json_object(text: str) -> dict[str, Any]:
    if not isinstance(value := json.loads(text), dict):
        raise ValueError(text)
    return value


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _workload(parser: argparse.ArgumentParser, options: argparse.Namespace) -> Prompts | Replay:
    def given(*names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(options, name)) not in (None, [])}

    if options.replay:
        if options.iteration is None:
            parser.error("--replay needs --iteration")
        if clashes := given("prompt", "prompt_ids", "prompts", *_SIZES):
            parser.error(f"--replay sets the workload: leave out {', '.join(map(_flag, clashes))}")
        return Replay(options.replay, options.iteration, options.attempt)
    if given("iteration", "attempt"):
        parser.error("--iteration and --attempt need --replay")
    prompts = options.prompt + options.prompt_ids + (read_prompts(options.prompts) if options.prompts else [])
    return Prompts(prompts or None, **given(*_SIZES))


def _sampling(options: argparse.Namespace) -> Sampling:
    names = ("temperature", "top_k", "top_p", "seed", *_PENALTIES, "extra")
    # Only a replay has a use for the ids: it builds the next prompt on them.
    return Sampling(token_ids=bool(options.replay), **{name: getattr(options, name) for name in names})


def _tls(options: argparse.Namespace) -> ssl.SSLContext | None:
    files = [name for name in (options.ca_file, options.client_cert, options.client_key) if name]
    if not files:
        return None
    try:
        context = ssl.create_default_context(cafile=options.ca_file)
        if options.client_cert or options.client_key:
            context.load_cert_chain(options.client_cert or options.client_key, options.client_key)
    except OSError as error:
        raise RollscopeError(f"can't load {' and '.join(files)}: {error.strerror}") from None
    return context


def _allow_many_connections() -> None:
    """Each request in flight takes a file descriptor, and the usual soft limit is 1,024."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS refuses an unlimited one
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
