"""Put the findings and gaps of summary.json into words, as plain text that the caller escapes."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from string import Formatter
from typing import Any, NamedTuple

from rollscope._emit import diagnosis_phrases as phrases
from rollscope._emit.diagnosis_gaps import GAPS

LANGUAGES = ("en", "zh")
_RANGES_SHOWN = 6


class Description(NamedTuple):
    title: str
    evidence: str
    advice: str


def describe(finding: Mapping[str, Any], language: str) -> Description:
    side = LANGUAGES.index(language)
    kind, subject = finding["kind"], finding["subject"]
    title, sentences, advice = phrases.FINDINGS[kind]
    if subject is not None:
        title = phrases.TITLES_WITH_SUBJECT.get(kind, title)
    fields = {"subject": subject, **finding["evidence"]}
    if kind == "env_bound" and fields["tools"]:
        fields["tools"] = ", ".join(phrases.TOOL[side].format(**tool) for tool in fields["tools"])
    elif kind == "long_tail":
        fields["explained_s"] = fields["explained_s"] or None
    elif kind == "regression":
        fields |= _regression_fields(finding, side)
        advice = phrases.MORE_WORK_ADVICE if subject in ("outputs", "steps") else advice
    known = [sentence[side].format(**fields) for sentence in sentences if _is_known(sentence[side], fields)]
    return Description(title[side].format(**fields), (" ", "")[side].join(known), advice[side])


def describe_missing(missing: Mapping[str, Any], language: str) -> Description:
    return Description(*(phrase[LANGUAGES.index(language)] for phrase in GAPS[missing["kind"]]))


def describe_cost(finding: Mapping[str, Any], language: str) -> str:
    cost_s = finding["cost_s"]
    phrase = phrases.UNKNOWN_COST if cost_s is None else phrases.COST if cost_s > 0 else phrases.NO_COST
    return phrase[LANGUAGES.index(language)].format(cost_s=cost_s)


def describe_iterations(numbers: Sequence[int], language: str) -> str:
    """As in "iterations 1-4, 7". The numbers rise."""
    side = LANGUAGES.index(language)
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0])]
    text = ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs[:_RANGES_SHOWN])
    if more := sum(map(len, runs[_RANGES_SHOWN:])):
        text = phrases.AND_MORE[side].format(text, more)
    return phrases.ITERATIONS[len(numbers) > 1][side].format(text)


def what_if_caveat(language: str) -> str:
    return phrases.CAVEAT[LANGUAGES.index(language)]


def _regression_fields(finding: Mapping[str, Any], side: int) -> dict[str, Any]:
    evidence = finding["evidence"]
    change, unit, factor = phrases.REGRESSIONS[finding["subject"]]
    nature = None
    if evidence["only_longer_outputs"]:
        nature = phrases.ONLY_MORE_WORK[side]
    elif finding["subject"] not in ("outputs", "steps"):
        nature = phrases.SLOWER_WORK[side]
    return {
        "change": change[side],
        "unit": unit[side],
        "before": evidence["before"] * factor,
        "after": evidence["after"] * factor,
        "nature": nature,
        "last_key": None if evidence["is_ongoing"] else finding["keys"][-1],
    }


def _is_known(sentence: str, fields: Mapping[str, Any]) -> bool:
    return all(fields[name] is not None for _, name, _, _ in Formatter().parse(sentence) if name)
