# Rollscope: why the rollouts of an agentic-RL run are slow.
#
#     snakemake -j8                          analyses example/
#     snakemake -j8 --config run_dir=PATH    analyses any run
#
# convert -> catalog -> join and analyse -> emit. docs/architecture.md explains the stages.

import sys
from pathlib import Path

# In a checkout, the rules call the code beside them, whatever else is installed.
if Path(workflow.basedir, "scripts").is_dir():
    sys.path.insert(0, str(Path(workflow.basedir, "scripts")))

from rollscope._base import layout
from rollscope._workflow import console, needs, stamps, start
from rollscope._workflow.needs import granted

run = start.open_run(config, workflow)


workdir: run.out_dir


wildcard_constraints:
    key=layout.KEY_PATTERN,


include: "workflow/rules/convert.smk"
include: "workflow/rules/catalog.smk"
include: "workflow/rules/join.smk"
include: "workflow/rules/analyse.smk"
include: "workflow/rules/emit.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/prompts.smk"


def results(wildcards):
    """Every promised file, so that a deleted one is made again."""
    if not per_iteration(layout.FACTS, unplaced=True)(wildcards):
        return [*PROMPT_TABLE, layout.PROMPTS_ALONE]
    return [*layout.RUN_OUTPUTS, *per_iteration(*layout.ITERATION_OUTPUTS)(wildcards), *PROMPT_OUTPUTS]


rule all:
    default_target: True
    input:
        results,
        [layout.NOTHING_LOST] if run.settings["strict"] else [],


rule combined_trace:
    input:
        rules.all.input,
        layout.COMBINED_TRACE,


rule check_nothing_lost:
    input:
        results,
    output:
        touch(layout.NOTHING_LOST),
    localrule: True
    run:
        console.fail_on_losses(run)


onstart:
    start.prepare_jobs(run, workflow)


onsuccess:
    console.print_closing_lines(run)
