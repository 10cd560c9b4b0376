# Reads every iteration's tables and facts. Writes what holds for the run as a whole.

from rollscope._diagnose.diagnosis import SETTINGS as DIAGNOSIS_SETTINGS, write_diagnosis
from rollscope._summary.statistics import write_statistics
from rollscope._catalog.catalog import Catalog
from rollscope._emit.summary import write_summary


rule statistics:
    input:
        catalog=run.catalog,
        requests=per_iteration(layout.REQUESTS, unplaced=True),
        engines=per_iteration(layout.ENGINES),
    output:
        layout.STATISTICS,
    group:
        "run"
    resources:
        mem_mb=needs.of_run(run).memory_mb,
        runtime=needs.of_run(run).minutes,
    run:
        write_statistics(input.requests, input.engines, output[0], granted(threads, resources))


rule diagnose:
    input:
        catalog=run.catalog,
        measures=per_iteration(layout.MEASURES),
        settings=stamps.of_settings(*DIAGNOSIS_SETTINGS),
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
            input.catalog,
            input.measures,
            stamps.read_settings(input.settings),
            granted(threads, resources),
        )


rule summary:
    input:
        catalog=run.catalog,
        facts=per_iteration(layout.FACTS, unplaced=True),
        statistics=layout.STATISTICS,
        prompts=[run.prompt_facts, layout.PROMPT_COST_FACTS] if run.prompt_files else [],
        has_prompts=stamps.of_settings("prompts", "language"),
        verdicts=layout.VERDICTS,
    output:
        summary=layout.SUMMARY,
        problems=layout.PROBLEMS,
    localrule: True
    run:
        write_summary(
            Catalog.read(input.catalog),
            input.facts,
            input.statistics,
            input.verdicts,
            input.prompts,
            output.summary,
            output.problems,
            run.settings["language"],
        )
