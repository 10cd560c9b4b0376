# Reads what was converted. Writes which records belong to which iteration, and a digest of each iteration.


checkpoint catalog:
    input:
        plan.receipts("convert"),
    output:
        catalog=plan.catalog_path,
        placement=plan.placement,
    log:
        log_of("catalog"),
    threads: 2
    resources:
        **of_run(plan),
    run:
        job(log, stages.write_catalog, plan, input, *output, granted(threads, resources))
