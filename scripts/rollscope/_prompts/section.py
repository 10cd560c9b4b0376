"""The section of diagnosis.txt on the costliest prompts."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rollscope._base import atomic
from rollscope._emit.diagnosis_text import heading, paragraph, table
from rollscope._emit.diagnosis_words import LANGUAGES
from rollscope._prompts.text import shortened

_CHARACTERS_SHOWN = 300
_LITTLE_WAITING = 0.05
_WORDS = {
    "title": ("The costliest prompts", "开销最大的提示词"),
    "linked": (
        "{linked:,} of {total:,} trajectories are linked to a prompt.",
        "{total:,} 条轨迹中有 {linked:,} 条关联到了提示词。",
    ),
    "no_hash": (
        "None has a prompt's hash in its trajectory_id. That comes from app_stats or the recorder.",
        "所有轨迹的 trajectory_id 都不含提示词哈希；该字段来自 app_stats 或 recorder。",
    ),
    "unlinked": (
        "The prompt files lack some of the hashes: see problems.csv.",
        "部分哈希在提示词文件中找不到，见 problems.csv。",
    ),
    "ranked": (
        "Relative is a prompt's mean duration over its iteration's. tables/prompt_costs has all.",
        "相对时长是该提示词的平均时长与所在迭代平均时长之比。全部见 tables/prompt_costs。",
    ),
    "columns": (
        "Rank|Relative|Mean s|Longest s|Trajectories in the tail|Iterations in the tail|Ended last",
        "排名|相对时长|平均 s|最长 s|处于尾部的轨迹|处于尾部的迭代|最后结束次数",
    ),
    "correlation": (
        "A prompt was drawn again {returns:,} times. The rank correlation of its earlier duration with its"
        " next is {rank_correlation:.2f}.",
        "提示词再次被抽到共 {returns:,} 次，上一次时长与下一次时长的秩相关系数为 {rank_correlation:.2f}。",
    ),
    "foreseen": (
        "The quarter that had been longest made {tail_foreseen_share:.0%} of their trajectories in the tail;"
        " chance would give 25%.",
        "上一次最长的四分之一占了其中尾部轨迹的 {tail_foreseen_share:.0%}（随机情况下为 25%）。",
    ),
    "strong": (
        "So earlier durations tell which prompts to start first.",
        "因此可以根据以往时长决定先调度哪些提示词。",
    ),
    "weak": (
        "So earlier durations are a rough guide to which prompts to start first.",
        "因此以往时长只能粗略提示应先调度哪些提示词。",
    ),
    "none": (
        "That correlation may be chance, so it gives no ground for ordering all prompts; one that was in the"
        " tail every time may still be worth singling out.",
        "该相关性可能出于偶然，不足以据此给所有提示词排序；但每次都处于尾部的提示词仍值得单独处理。",
    ),
    "unknown": (
        "Too few prompts were drawn again, or they differ too little, to tell whether a prompt's duration"
        " predicts its next.",
        "再次被抽到的提示词太少或彼此差别太小，无法判断以往时长能否预测下一次。",
    ),
    "waiting": (
        "Going first saves only waiting: the last trajectory waited to start, for the router or in a queue"
        " for {critical_wait_share:.0%} of the rollouts' time.",
        "优先调度只能省去等待：最后结束的轨迹等待启动、路由或排队的时间"
        "占rollout耗时的 {critical_wait_share:.0%}。",
    ),
    "little_waiting": (
        "Ordering would therefore save little here; give long prompts lightly loaded engines, or cap them.",
        "因此调整顺序在这里收益很小；可把长提示词分给负载低的引擎，或限制其长度。",
    ),
}

Row = Mapping[str, Any]


def sections(summary_path: str, language: str) -> list[str]:
    """Nothing without the setting `prompts`."""
    prompts = atomic.read_json(summary_path).get("prompts")
    return ["\n".join(_lines(prompts, language))] if prompts else []


def _lines(prompts: Row, language: str) -> Iterator[str]:
    say = {name: phrase[LANGUAGES.index(language)] for name, phrase in _WORDS.items()}
    links, costliest = prompts["trajectories"], prompts["costliest"]

    def sentences(fields: Row, **is_said: object) -> str:
        return paragraph(
            ("" if language == "zh" else " ").join(
                say[name].format(**fields) for name in is_said if is_said[name]
            ),
            language,
        )

    yield from heading(say["title"])
    is_any_unlinked = links["linked"] < links["with_hash"]
    yield sentences(
        links, linked=True, no_hash=not links["with_hash"], unlinked=is_any_unlinked, ranked=costliest
    )
    if not costliest:
        return
    yield from table(say["columns"].split("|"), _figures(costliest))
    yield ""
    for rank, prompt in enumerate(costliest, 1):
        text = shortened(prompt["text"], _CHARACTERS_SHOWN) or '""'
        yield f"{rank:>2}. {paragraph(text, language, '    ').lstrip()}"
    yield ""
    prediction = prompts["prediction"]
    is_judged, wait_share = prediction["verdict"] != "unknown", prediction["critical_wait_share"]
    yield sentences(
        prediction,
        correlation=is_judged,
        foreseen=is_judged and prediction["tail_foreseen_share"] is not None,
        **{prediction["verdict"]: True},
        waiting=wait_share is not None,
        little_waiting=wait_share is not None and wait_share < _LITTLE_WAITING,
    )


def _figures(costliest: Sequence[Row]) -> Iterator[list[str]]:
    for rank, prompt in enumerate(costliest, 1):
        yield [
            str(rank),
            "-" if prompt["relative_duration"] is None else f"{prompt['relative_duration']:.2f}",
            f"{prompt['mean_duration_s']:,.1f}",
            f"{prompt['max_duration_s']:,.1f}",
            f"{prompt['tail_trajectories']:,}/{prompt['trajectories']:,}",
            f"{prompt['tail_iterations']:,}/{prompt['iterations']:,}",
            f"{prompt['critical_iterations']:,}",
        ]
