# Reads the JSONL files of the setting `prompts`. Writes the table of their distinct texts, what each
# cost the run, and on request each text's tensor. Without that setting none of these rules runs.

from rollscope._prompts import convert as prompt_files
from rollscope._prompts.alone import summarise_alone
from rollscope._prompts.costs import write_costs
from rollscope._prompts.embed.encode import write_text_table
from rollscope._prompts.embed.request import Request
from rollscope._prompts.table import write_table

PROMPT_TABLE = [layout.PROMPTS, run.prompt_facts]
PROMPT_OUTPUTS = [*PROMPT_TABLE, layout.PROMPT_COSTS] if run.prompt_files else []


rule convert_prompts:
    output:
        strings=layout.PROMPT_STRINGS,
        problems=layout.PROMPT_PROBLEMS,
    group:
        "convert"
    resources:
        mem_mb=needs.STREAMING_MEMORY_MB,
        runtime=needs.of_prompts(run).minutes,
    run:
        prompt_files.convert(run.prompt_file(wildcards.file), run.settings, output.strings, output.problems)


rule prompt_table:
    input:
        strings=expand(layout.PROMPT_STRINGS, file=run.prompt_files),
        problems=expand(layout.PROMPT_PROBLEMS, file=run.prompt_files),
    output:
        table=layout.PROMPTS,
        facts=run.prompt_facts,
    group:
        "run"
    resources:
        mem_mb=needs.of_prompts(run).memory_mb,
        runtime=needs.of_prompts(run).minutes,
    run:
        write_table(run, input.strings, input.problems, *output, granted(threads, resources))


rule prompt_costs:
    input:
        catalog=run.catalog,
        table=PROMPT_TABLE,
        trajectories=per_iteration(layout.TRAJECTORIES),
    output:
        layout.PROMPT_COSTS,
        layout.PROMPT_COST_FACTS,
    group:
        "run"
    resources:
        mem_mb=needs.of_run(run).memory_mb + needs.of_prompts(run).memory_mb,
        runtime=needs.of_run(run).minutes + needs.of_prompts(run).minutes,
    run:
        write_costs(input.trajectories, granted(threads, resources))


# Stands in for the rule `summary`, and writes its files.
rule prompts_alone:
    input:
        catalog=run.catalog,
        table=layout.PROMPTS,
        facts=run.prompt_facts,
        settings=stamps.of_settings("language"),
    output:
        touch(layout.PROMPTS_ALONE),
    localrule: True
    run:
        summarise_alone(Catalog.read(input.catalog), input.facts, run.settings["language"])


# It declares no output, which Snakemake would delete before the job: the stored tensors tell what is left to do.
rule text_table:
    input:
        Request(run, workflow),
        lambda wildcards: results(wildcards),
        [layout.NOTHING_LOST] if run.settings["strict"] else [],
    threads: 8
    resources:
        mem_mb=32_000,  # for the largest encoder of the family, in float32
        runtime="4h",
    run:
        write_text_table(run.settings, threads)
