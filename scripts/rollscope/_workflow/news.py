"""What `rollscope watch` prints: the difference between one summary.json and the next."""

from collections.abc import Iterator, Mapping
from typing import Any

from rollscope._base import layout


class News:
    def __init__(self) -> None:
        self._iterations: dict[str, str] = {}
        self._findings: set[tuple[str, str | None]] = set()
        self._problem_kinds: set[str] = set()

    def lines(self, summary: Mapping[str, Any]) -> Iterator[str]:
        iterations = {_name(iteration): _figures(iteration) for iteration in summary["iterations"]}
        for name, figures in iterations.items():
            if figures != self._iterations.get(name):
                yield f"{name}{', updated' if name in self._iterations else ''}: {figures}"
        yield from (f"{name}: removed" for name in self._iterations if name not in iterations)

        # A finding's message and cost move with every iteration that it holds for: that is no news.
        findings = {(finding["kind"], finding["subject"]): finding for finding in summary["findings"]}
        for key, finding in findings.items():
            if key not in self._findings:
                yield f"New finding, {finding['kind']}: {_printable(finding['message'])}"

        if kinds := [kind for kind in summary["problems"] if kind not in self._problem_kinds]:
            yield f"New problems: {', '.join(kinds)} (see {layout.PROBLEMS})"
        self._iterations, self._findings = iterations, set(findings)
        self._problem_kinds = set(summary["problems"])


def _name(iteration: Mapping[str, Any]) -> str:
    attempt = f" (attempt {iteration['attempt']})" if iteration["attempt"] > 1 else ""
    return f"Iteration {iteration['iteration']}{attempt}"


def _figures(iteration: Mapping[str, Any]) -> str:
    """Those that are known: engine records alone give no trajectories."""
    templates = {
        "duration_s": "{:,.1f} s",
        "trajectories": "{:,} trajectories",
        "requests": "{:,} requests",
        "tail_share": "tail {:.0%}",
    }
    figures = [text.format(iteration[key]) for key, text in templates.items() if iteration[key] is not None]
    phases = {phase: seconds for phase, seconds in (iteration["critical_path_s"] or {}).items() if seconds}
    if phases:
        longest = max(phases, key=phases.__getitem__)
        figures.append(f"longest on the critical path: {longest} {phases[longest]:,.1f} s")
    return ", ".join(figures)


def _printable(text: str) -> str:
    """A message may quote input, which must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
