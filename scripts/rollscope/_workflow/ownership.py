"""Rollscope deletes and replaces only what it wrote.

It touches only its working folder and files that have an output's name. So a run may begin only if it wrote
every such file, which it knows from the list that the run before left.
"""

from contextlib import suppress
from pathlib import Path

from rollscope._base import atomic, layout
from rollscope._base.errors import RollscopeError
from rollscope._emit import trace

_NAMES_SHOWN = 3


def refuse_strangers(out_dir: Path) -> None:
    present = layout.outputs_in(out_dir)  # before the list, which a run beside this one removes as it begins
    if strangers := sorted(present - _written(out_dir, present)):
        more = f" and {len(strangers) - _NAMES_SHOWN:,} more" if strangers[_NAMES_SHOWN:] else ""
        raise RollscopeError(
            f"{out_dir} holds {', '.join(strangers[:_NAMES_SHOWN])}{more}, which Rollscope did not write and "
            "would replace. Nothing was changed. Move what is yours, or choose another out_dir."
        )


def begin_writing() -> None:
    atomic.remove(Path(layout.WRITTEN))


def end_writing() -> None:
    with suppress(OSError):  # on a full disk, the run counts as killed
        atomic.write_json(layout.WRITTEN, sorted(layout.outputs_in(Path())))


def _written(out_dir: Path, present: set[str]) -> set[str]:
    with suppress(OSError):
        return set(atomic.read_json(out_dir / layout.WRITTEN))
    # There is no list during a run, after a kill, from release 0.1.0, or once the working files are deleted.
    is_summarised = _begins(out_dir / layout.SUMMARY, b'{"format_version":1,"sources":')
    if not is_summarised and not (out_dir / layout.SNAPSHOT).exists():
        return set()
    # The legacy scripts write a file of this name too, and most runs don't.
    is_combined = _begins(out_dir / layout.COMBINED_TRACE, trace.SIGNATURE)
    return present if is_combined else present - {layout.COMBINED_TRACE}


def _begins(path: Path, signature: bytes) -> bool:
    """Whatever the spacing."""
    try:
        with path.open("rb") as file:
            return b"".join(file.read(200).split()).startswith(signature)
    except OSError:
        return False
