# Reads the shards' summaries. Writes what holds for the run as a whole: statistics, findings and what-ifs.

from rollscope._diagnose.diagnosis import write_diagnosis
from rollscope._diagnose.statistics import write_statistics


rule statistics:
    input:
        shards=joined,
        catalog=plan.catalog_path,
        stamp=plan.stamp("diagnose"),
    output:
        statistics=layout.STATISTICS,
    log:
        log_of("statistics"),
    localrule: True
    run:
        job(log, write_statistics, input.shards, output.statistics)


rule diagnose:
    input:
        shards=joined,
        catalog=plan.catalog_path,
        stamp=plan.stamp("diagnose"),
    output:
        verdicts=layout.VERDICTS,
        iterations=layout.ITERATIONS,
    log:
        log_of("diagnose"),
    localrule: True
    resources:
        **of_run(plan),
    params:
        basis=(plan.catalog_path, plan.stamp("diagnose")),
    run:
        job(
            log,
            write_diagnosis,
            input.shards,
            plan.catalog.marks,
            plan.settings,
            *output,
            granted(1, resources),
        )
