"""Read back what the recorder or the probe wrote, which must fit the published schema."""

import json

import jsonschema

from support.components import ROOT

_SCHEMA = json.loads((ROOT / "workflow" / "schemas" / "steps.schema.json").read_text())
_VALIDATOR = jsonschema.Draft202012Validator(_SCHEMA | {"additionalProperties": False})


def written_steps(run_dir):
    files = sorted(run_dir.glob("steps*.jsonl"))
    steps = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    for step in steps:
        _VALIDATOR.validate(step)
    return steps
