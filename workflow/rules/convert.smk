# Reads the raw files of one batch. Writes their records as Parquet, and what was wrong with them.

from rollscope._convert.convert import convert


rule convert:
    output:
        layout.CONVERTED,
    group:
        "convert"
    threads: lambda wildcards: needs.of_batch(run.batch(wildcards.batch)).threads
    resources:
        mem_mb=lambda wildcards: needs.of_batch(run.batch(wildcards.batch)).memory_mb,
        runtime=lambda wildcards: needs.of_batch(run.batch(wildcards.batch)).minutes,
    run:
        convert(run.batch(wildcards.batch), output[0], granted(threads, resources))
