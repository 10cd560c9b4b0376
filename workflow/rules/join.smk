# Reads the records of a shard of iterations. Writes their tables and measures, which its receipt lists, and
# the shard's summary for the run-wide rules. The join and the measures share a job, and so one database.


rule join:
    input:
        # A new catalog alone changes nothing: the shard's name says whether its iterations did.
        placement=ancient(plan.placement),
    output:
        receipt=layout.RECEIPT.format(stage="join", shard="{shard}"),
        summary=directory(layout.SHARD_SUMMARY),
    log:
        log_of("join-{shard}"),
    resources:
        **of_shard(plan, "join"),
    run:
        job(log, stages.join_shard, plan, wildcards, input.placement, *output, granted(threads, resources))
