# Reads a shard of the raw files. Writes their records as Parquet, and a receipt that lists them.
# The raw paths are not declared, as Snakemake would take braces in them for wildcards.


rule convert:
    output:
        receipt=layout.RECEIPT.format(stage="convert", shard="{shard}"),
    log:
        log_of("convert-{shard}"),
    priority: lambda wildcards: plan.largest_batch_mb(wildcards)  # or it would run on alone at the end
    resources:
        **of_shard(plan, "convert"),
    run:
        job(log, stages.convert_shard, plan, wildcards, output.receipt, granted(threads, resources))
