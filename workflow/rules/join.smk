# Reads one iteration's records. Writes its part of each table, and what the emitters and the
# run-wide rules need of it. The join and the analysis share a job, and so one database.

from rollscope._measure.iteration import SETTINGS as ITERATION_SETTINGS
from rollscope._join.join import join, join_unplaced


rule join:
    input:
        stamp=layout.STAMP,
        settings=stamps.of_settings(*ITERATION_SETTINGS),
        placement=ancient(run.placement),
    output:
        requests=layout.REQUESTS,
        engines=layout.ENGINES,
        trajectories=layout.TRAJECTORIES,
        metrics=layout.METRICS,
        chains=layout.CHAINS,
        chain_engines=layout.CHAIN_ENGINES,
        timeline=layout.TIMELINE,
        engine_load=layout.ENGINE_LOAD,
        charts=layout.CHARTS,
        facts=layout.FACTS,
    group:
        "iteration"
    resources:
        mem_mb=lambda wildcards: needs.of_iteration(wildcards.key).memory_mb,
        runtime=lambda wildcards: needs.of_iteration(wildcards.key).minutes,
    run:
        join(
            wildcards.key,
            input.placement,
            stamps.read_settings(input.settings),
            granted(threads, resources),
        )


rule join_unplaced:
    input:
        stamp=layout.STAMP.format(key=layout.UNPLACED),
        placement=ancient(run.placement),
    output:
        expand([layout.REQUESTS, layout.FACTS, layout.CSV_PART, layout.CHARTS], key=layout.UNPLACED),
    group:
        "iteration"
    resources:
        mem_mb=lambda wildcards: needs.of_iteration(layout.UNPLACED).memory_mb,
        runtime=lambda wildcards: needs.of_iteration(layout.UNPLACED).minutes,
    run:
        join_unplaced(input.placement, granted(threads, resources))
