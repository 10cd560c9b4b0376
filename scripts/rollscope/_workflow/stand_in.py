"""Even a dry run writes files where Snakemake works. So a look works in a folder of links to out_dir."""

import os
from pathlib import Path

from rollscope._base import layout
from rollscope._base.errors import RollscopeError


def fill(folder: Path, out_dir: Path, report: str | None) -> Path:
    """`report` is the path that --report was given, which a link leads back to the current directory."""
    links = {path.name: path for path in out_dir.glob("*") if path.name != ".snakemake"}
    if (out_dir / layout.SNAKEMAKE_RECORDS).is_dir():
        # Records without this folder beside them would be taken for an old format, and rewritten.
        (folder / ".snakemake" / "incomplete").mkdir(parents=True)
        links[layout.SNAKEMAKE_RECORDS] = out_dir / layout.SNAKEMAKE_RECORDS
    if report and layout.SUMMARY not in links:
        raise RollscopeError(f"--report tells of a finished run, and {out_dir} has none. Run it first.")
    if report and not Path(report).is_absolute():
        if (first := Path(report).parts[0]) == "..":
            raise RollscopeError(f"--report needs {report} as an absolute path.")
        links[first] = Path.cwd() / first

    for name, target in links.items():
        (folder / name).symlink_to(target)
        if target.exists():
            os.utime(folder / name, ns=(0, target.lstat().st_mtime_ns), follow_symlinks=False)
    return folder
