# Input functions. Which iterations a run has depends on its files' content, so these wait for the catalog.


def cataloged():
    checkpoints.catalog.get()
    return plan


def joined(wildcards):
    return cataloged().shard_summaries()


def replayed(wildcards):
    return cataloged().receipt("replay", 0)


def emitted(wildcards):
    return cataloged().receipts("emit")


def if_any_request(*paths):
    """A run may have only prompts so far."""
    return lambda wildcards: paths if cataloged().catalog.iterations else []


def results(wildcards):
    """Snakemake makes a missing file again only if it is asked for by name, so this lists every one."""
    always = [layout.SUMMARY, layout.PROBLEMS, plan.stamp("report"), *prompts.table]
    if not cataloged().catalog.iterations:
        return always
    shards = [*plan.receipts("join"), *joined(wildcards), *emitted(wildcards)]
    return [*always, *shards, plan.stamp("diagnose"), *layout.RUN_OUTPUTS, *prompts.costs]


def log_of(job):
    return layout.LOG.format(job=job)
