"""Every path under out_dir, which is the working directory of all jobs.

An iteration's `key` is its number, with `_attempt_<n>` added from the second attempt on.
"""

import math

KEY_PATTERN = r"\d+(_attempt_\d+)?"
UNPLACED = "unplaced"  # the key of the requests that belong to no iteration

TRACE = "traces/trajectory_trace_iter_{key}.json"
REQUESTS = "tables/requests/iter_{key}.parquet"
ENGINES = "tables/engines/iter_{key}.parquet"
TRAJECTORIES = "tables/trajectories/iter_{key}.parquet"
ITERATION_OUTPUTS = (TRACE, REQUESTS, ENGINES, TRAJECTORIES)

SUMMARY = "summary.json"
PROBLEMS = "problems.csv"
ENHANCED_CSV = "request_statistics_enhanced.csv"
TEXT_REPORT = "request_statistics_enhanced_report.txt"
DIAGNOSIS = "diagnosis.txt"
HTML_REPORT = "report.html"
ITERATIONS = "tables/iterations/iterations.parquet"
RUN_OUTPUTS = (SUMMARY, DIAGNOSIS, HTML_REPORT, ITERATIONS, PROBLEMS, ENHANCED_CSV, TEXT_REPORT)

COMBINED_TRACE = "trajectory_tracing.json"
TABLES = "tables"

# Only with the setting `prompts`.
PROMPTS = "tables/prompts/prompts.parquet"
PROMPT_COSTS = "tables/prompt_costs/prompt_costs.parquet"
TEXT_TABLE = "text_table"
TEXT_INDEX = "index.parquet"  # within TEXT_TABLE

# Private to the workflow. The folder also marks out_dir as a place never to search for sources.
WORK = ".rollscope"
LOCK = f"{WORK}/lock"
JOBS_LOCK = f"{WORK}/jobs.lock"
SNAPSHOT = f"{WORK}/run.json"
SPILL = f"{WORK}/spill"
STAMP = WORK + "/stamps/{stamp}"
RECEIPT = WORK + "/{stage}/{shard}.json"
SHARD_SUMMARY = WORK + "/join/{shard}.summary"
PART = WORK + "/converted/{}.parquet"
RECORD_GROUPS = WORK + "/converted/{}.groups.parquet"
CHECKSUMS = WORK + "/converted/{}.checksums"
CATALOG = WORK + "/catalog/{digest}.json"
PLACEMENT = WORK + "/catalog/{digest}.parquet"
STATISTICS = f"{WORK}/statistics.json"
VERDICTS = f"{WORK}/verdicts.json"
NOTHING_LOST = f"{WORK}/nothing_lost"
GROWING_CSV = f"{WORK}/enhanced/whole.csv"
GROWING_CSV_PARTS = f"{WORK}/enhanced/parts.json"
SNAKEMAKE_LOGS = ".snakemake/log"
SNAKEMAKE_RECORDS = ".snakemake/metadata"
LOG = WORK + "/logs/{job}.log"

PROMPT_WORK = f"{WORK}/prompts"
PROMPT_STRINGS = PROMPT_WORK + "/files/{file}.parquet"
PROMPT_COUNTS = PROMPT_WORK + "/tables/{digest}.json"
PROMPT_RANKING = f"{PROMPT_WORK}/costs.json"

ITERATION_WORK = WORK + "/iterations/{key}"
TIMELINE = f"{ITERATION_WORK}/timeline.parquet"
ENGINE_LOAD = f"{ITERATION_WORK}/engine_load.parquet"
METRICS = f"{ITERATION_WORK}/metrics.arrows"
CHAINS = f"{ITERATION_WORK}/chains.arrows"
CHAIN_ENGINES = f"{ITERATION_WORK}/chain_engines.arrows"
CHARTS = f"{ITERATION_WORK}/charts.json"
TALLY = f"{ITERATION_WORK}/tally.json"
CSV_PART = f"{ITERATION_WORK}/enhanced.csv"


def key_of(iteration: int, attempt: int) -> str:
    return str(iteration) if attempt == 1 else f"{iteration}_attempt_{attempt}"


def numbers_of(key: str) -> tuple[int, int]:
    """The iteration and the attempt."""
    iteration, _, attempt = key.partition("_attempt_")
    return int(iteration), int(attempt or 1)


def order_of(key: str) -> tuple[float, int]:
    return (math.inf, 0) if key == UNPLACED else numbers_of(key)
