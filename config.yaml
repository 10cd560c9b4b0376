# Every setting, with its default. rollscope.yaml in the run directory overrides these, and --config overrides both.

run_dir: null # the run to analyse; null is example/
out_dir: null # where the outputs go; null is <run_dir>/analysis
language: en # of the reports: en or zh
strict: false # exit with an error if any file, record or value was lost
log_timezone: null # zone of dates that have none and no router line to go by, as Asia/Shanghai or "+08:00"; null is UTC
combined_iterations: null # iterations in the target combined_trace, as [1, 2, 7] or "10-20"; null is all

# Where the sources are: a glob or a list of globs, relative to run_dir or absolute. Each also matches with .gz added.
app_stats_glob: "**/app_stats_iter_*.json" # the agent's statistics
vllm_schedule_glob: "**/vllm_schedule_*.json" # the engines' dumps
request_statistics_glob: "**/request_statistics.csv" # the router's table
log_glob: "**/*.log" # the driver's logs
spans_glob: ["**/*traces.json", "**/*traces.jsonl"] # stock vLLM's OpenTelemetry spans
steps_glob: "**/steps*.jsonl" # steps from any trainer, the recorder or the probe

# The prompt table, and the costliest prompts in the diagnosis: docs/prompts.md.
prompts: null # the data set: a glob or a list of globs of JSONL files, as above; null turns all of this off
prompt_field: prompt # holds a string, a list of strings or chat messages; a.b names a nested field
prompt_remove_patterns: [] # regular expressions; what they match is removed from each prompt
null_prompt: "" # added to the table if no file has it; null adds none

# The target text_table, which needs the extra `embed`.
text_encoder: null # a T5, mT5 or UMT5 model: a Hugging Face id, or a folder relative to run_dir or absolute
text_tokenizer: null # likewise; null is the encoder's own
text_length: 512 # rows of each tensor; longer texts are cut
text_batch_size: 16 # texts encoded at once, and kept in one file
text_device: cpu # as PyTorch names it: cuda, cuda:1, mps
text_encoder_dtype: float32 # of the computation; bfloat16 halves the memory and is less exact
