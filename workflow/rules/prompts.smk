# Reads the JSONL files of the setting `prompts`. Writes the table of their distinct texts, what each
# cost the run, and on request each text's tensor. Without that setting none of these rules runs.

from rollscope._prompts.costs import write_costs
from rollscope._prompts.embed.encode import write_text_table
from rollscope._prompts.embed.request import Request


rule prompt_table:
    output:
        table=layout.PROMPTS,
        counts=prompts.counts,
    log:
        log_of("prompt_table"),
    resources:
        **prompts.resources(),
    run:
        job(log, prompts.write_table, output.table, output.counts, granted(threads, resources))


rule prompt_costs:
    input:
        joined,
        plan.catalog_path,
        prompts.table,
    output:
        table=layout.PROMPT_COSTS,
        ranking=layout.PROMPT_RANKING,
    log:
        log_of("prompt_costs"),
    resources:
        **prompts.resources(of_run(plan)),
    run:
        job(log, write_costs, plan.catalog.iteration_keys, *output, granted(threads, resources))


# It declares no output, which Snakemake would delete before the job: the stored tensors tell what is left to do.
rule text_table:
    input:
        Request(prompts, launch),
        plan.receipts("convert"),
        lambda wildcards: results(wildcards),
        [layout.NOTHING_LOST] if plan.settings["strict"] else [],
    log:
        log_of("text_table"),
    threads: 8
    resources:
        mem_mb=32_000,  # for the largest encoder of the family, in float32
        runtime="4h",
    run:
        job(log, write_text_table, plan.settings, threads)
