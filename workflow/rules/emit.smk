# Reads the tables and the run's statistics. Writes the traces, the enhanced CSV and the reports.

from rollscope._emit import diagnosis_text, enhanced_csv, text_report, trace
from rollscope._emit.iteration import emit_iteration


rule emit_iteration:
    input:
        layout.REQUESTS,
        layout.TIMELINE,
        layout.ENGINE_LOAD,
        layout.FACTS,
    output:
        layout.TRACE,
        layout.CSV_PART,
    group:
        "iteration"
    resources:
        mem_mb=lambda wildcards: needs.of_iteration(wildcards.key).memory_mb,
        runtime=lambda wildcards: needs.of_iteration(wildcards.key).minutes,
    run:
        emit_iteration(wildcards.key, granted(threads, resources))


rule combine_traces:
    input:
        catalog=run.catalog,
        traces=per_iteration(layout.TRACE),
        settings=stamps.of_settings("combined_iterations"),
    output:
        layout.COMBINED_TRACE,
    localrule: True
    run:
        trace.combine(input.catalog, output[0], **stamps.read_settings(input.settings))


rule enhanced_csv:
    input:
        catalog=run.catalog,
        parts=per_iteration(layout.CSV_PART, unplaced=True),
    output:
        layout.ENHANCED_CSV,
    localrule: True
    run:
        enhanced_csv.concatenate(input.parts, output[0])


rule text_report:
    input:
        statistics=layout.STATISTICS,
        summary=layout.SUMMARY,
        settings=stamps.of_settings("language", "run_dir"),
    output:
        layout.TEXT_REPORT,
    localrule: True
    run:
        text_report.write(input.statistics, input.summary, output[0], **stamps.read_settings(input.settings))


rule diagnosis_text:
    input:
        summary=layout.SUMMARY,
        settings=stamps.of_settings("language"),
    output:
        layout.DIAGNOSIS,
    localrule: True
    run:
        language = stamps.read_settings(input.settings)["language"]
        diagnosis_text.write(input.summary, output[0], language)
