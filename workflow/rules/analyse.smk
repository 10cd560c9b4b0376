# Reads every iteration's tables and facts. Writes what holds for the run as a whole.

from rollscope._diagnose import shards
from rollscope._diagnose.diagnosis import settings_used, write_diagnosis
from rollscope._diagnose.statistics import write_statistics
from rollscope._summary.summary import write_summary


SHARD = f"{layout.WORK}/shard"
SHARD_FILES = [f"{SHARD}/{name}" for name in shards.FILES]


rule gather:
    input:
        catalog=run.catalog,
        requests=per_iteration(layout.REQUESTS, unplaced=True),
        tables=per_iteration(layout.ENGINES, layout.METRICS, layout.CHAINS, layout.CHAIN_ENGINES),
    output:
        SHARD_FILES,
    resources:
        mem_mb=needs.of_run(run).memory_mb,
    run:
        shards.gather(Catalog.read(input.catalog).keys, SHARD, granted(threads, resources))


rule statistics:
    input:
        SHARD_FILES,
    output:
        layout.STATISTICS,
    localrule: True
    run:
        write_statistics([SHARD], output[0])


rule diagnose:
    input:
        catalog=run.catalog,
        shards=SHARD_FILES,
        settings=stamps.of_settings(*settings_used()),
    output:
        layout.VERDICTS,
        layout.ITERATIONS,
    group:
        "run"
    resources:
        mem_mb=needs.of_run(run).memory_mb,
        runtime=needs.of_run(run).minutes,
    run:
        write_diagnosis(
            [SHARD],
            Catalog.read(input.catalog).marked_times,
            stamps.read_settings(input.settings),
            *output,
            granted(threads, resources),
        )


rule summary:
    input:
        catalog=run.catalog,
        facts=per_iteration(layout.FACTS, unplaced=True),
        statistics=layout.STATISTICS,
        prompts=[run.prompt_facts, layout.PROMPT_COST_FACTS] if run.prompt_files else [],
        has_prompts=stamps.of_settings("prompts"),
        verdicts=layout.VERDICTS,
    output:
        summary=layout.SUMMARY,
        problems=layout.PROBLEMS,
    localrule: True
    run:
        write_summary(
            input.catalog,
            input.facts,
            input.statistics,
            input.verdicts,
            input.prompts,
            output.summary,
            output.problems,
        )
