"""What diagnosis.txt and report.html say of the part `prompts` of summary.json."""

from collections.abc import Iterator

from rollscope._base.words import Fields, locale
from rollscope._emit.diagnosis_words import sentences
from rollscope._emit.plain_text import heading, number, paragraph, shortened, table

_LITTLE_WAITING = 0.05


def lines(prompts: Fields, language: str) -> Iterator[str]:
    words, ranked = locale(language)["costliest_prompts"], list(enumerate(prompts["costliest"], 1))
    links, prediction = notes(prompts, language)
    yield from (heading(words["title"]), paragraph(links, language))
    if ranked:
        yield from (*table(words["columns"], (_cells(*each) for each in ranked)), "")
        for rank, prompt in ranked:
            yield paragraph(shortened(prompt["text"]) or '""', language, f"{rank:>2}. ")
        yield from ("", paragraph(prediction, language))


def notes(prompts: Fields, language: str) -> tuple[str, str]:
    """How many trajectories have a prompt, and whether to start long prompts first."""
    words = locale(language)["costliest_prompts"]
    fields = prompts["trajectories"] | prompts["prediction"]
    wait_share = fields["critical_wait_share"]
    fields |= {
        "unlinked": fields["with_hash"] - fields["linked"],
        "is_judged": fields["verdict"] != "unknown",
        "verdict": words["verdicts"][fields["verdict"]],
        "waits_little": wait_share is not None and wait_share < _LITTLE_WAITING,
    }
    return sentences(words["links"], fields, language), sentences(words["prediction"], fields, language)


def _cells(rank: int, prompt: Fields) -> list[str]:
    return [
        str(rank),
        number(prompt["relative_duration"], ".2f"),
        number(prompt["mean_duration_s"]),
        number(prompt["max_duration_s"]),
        f"{prompt['tail_trajectories']:,}/{prompt['trajectories']:,}",
        f"{prompt['tail_iterations']:,}/{prompt['iterations']:,}",
        f"{prompt['critical_iterations']:,}",
    ]
