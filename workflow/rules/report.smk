# Reads the summary, the problems and every iteration's chart data. Writes report.html.

from rollscope._emit.html.report import write_report


rule html_report:
    input:
        summary=layout.SUMMARY,
        problems=layout.PROBLEMS,
        charts=per_iteration(layout.CHARTS, unplaced=True),
        settings=stamps.of_settings("language"),
    output:
        layout.HTML_REPORT,
    localrule: True
    run:
        write_report(
            input.summary, input.problems, input.charts, output[0], **stamps.read_settings(input.settings)
        )
