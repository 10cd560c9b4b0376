"""Follow docs/adding-a-format.md in a copy of the project."""

import json
import os
import re
import shutil
import subprocess
import sys

from support.components import ROOT
from support.pipeline import Result


def test_a_format_added_as_the_docs_say_loses_no_record(tmp_path):
    page = (ROOT / "docs" / "adding-a-format.md").read_text()
    blocks = dict(re.findall(r"^```(\w+)\n(.*?)^```", page, re.DOTALL | re.MULTILINE))
    project, run_dir = tmp_path / "project", tmp_path / "run"
    for folder in ("scripts", "workflow", "profiles"):
        shutil.copytree(ROOT / folder, project / folder)
    shutil.copy(ROOT / "Snakefile", project)
    (project / "config.yaml").write_text((ROOT / "config.yaml").read_text() + blocks["yaml"])
    (project / "scripts/rollscope/_formats/calls.py").write_text(blocks["python"])

    # Each round has the same tasks, so only the stated iteration tells their calls apart.
    calls = [(number, task, turn) for number in (1, 2, 3) for task in ("a", "b") for turn in (0, 1)]
    example = json.loads(blocks["json"])
    run_dir.mkdir()
    with (run_dir / "calls.jsonl").open("w") as file:
        for number, task, turn in calls:
            ticks = {name: example[name] + 60 * number + 5 * turn for name in ("sent", "received")}
            print(json.dumps({"round": number, "task": task, "turn": turn} | ticks), file=file)

    run = [sys.executable, "-m", "rollscope", "run", run_dir]
    subprocess.run(run, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(project / "scripts")}, check=True)

    result = Result(0, "", run_dir / "analysis")
    assert result.summary["sources"]["calls"] == 1
    assert result.summary["records"] == {
        "read": 12,
        "requests": 12,
        "merged": 0,
        "markers_and_outcomes": 0,
        "listed": 0,
    }
    assert result.summary["problems"] == {}
    placed = result.requests[["iteration", "app_id", "step"]].itertuples(index=False, name=None)
    assert sorted(placed) == calls
