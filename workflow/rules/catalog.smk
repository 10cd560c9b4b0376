# Reads every converted batch. Writes which records belong to which iteration, and renews the stamp
# of each iteration whose records changed.

from rollscope._catalog.catalog import Catalog, write_catalog


checkpoint catalog:
    input:
        expand(layout.CONVERTED, batch=run.batches),
    output:
        catalog=run.catalog,
        placement=run.placement,
    threads: needs.of_run(run).threads
    resources:
        mem_mb=needs.of_run(run).memory_mb,
        runtime=needs.of_run(run).minutes,
    run:
        write_catalog(run, input, granted(threads, resources))


def per_iteration(*patterns, unplaced=False):
    """An input function: these files of every iteration, which are known once the catalog has run."""
    return lambda wildcards: Catalog.read(checkpoints.catalog.get().output.catalog).expand(patterns, unplaced)
