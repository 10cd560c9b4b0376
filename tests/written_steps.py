"""Read back what the recorder or the probe wrote."""

import json


def written_steps(run_dir):
    files = sorted(run_dir.glob("steps*.jsonl"))
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]
