# Every setting, with its default. rollscope.yaml in the run directory overrides these, and --config overrides both.

run_dir: null # the run to analyse; null is example/
out_dir: null # where the outputs go; null is <run_dir>/analysis
language: en # of the reports: en or zh
strict: false # exit with an error if any file, record or value was lost
log_timezone: null # zone of dates that have none and no router line to go by, as Asia/Shanghai or "+08:00"; null is UTC
combined_iterations: null # iterations in the target combined_trace, as [1, 2, 7] or "10-20"; null is all

# When a finding is reported. docs/diagnosis.md has the full rules.
slow_engine_ratio: 1.2 # an engine's tokens take this many times longer than its peers' under the same load
load_imbalance_ratio: 2 # an engine has this many times its peers' requests, in all and at once
load_imbalance_queue_share: 0.25 # or its requests spend this share of their time queued while a peer has room
queue_bound_share: 0.15 # of the requests' time on the engines is spent queued
env_bound_share: 0.4 # of the mean trajectory's time, or of the critical one's, is spent in tools
router_wait_share: 0.1 # of the mean trajectory's time is spent on the way to an engine
preemption_share: 0.005 # of the requests are preempted
cache_miss_ratio: 1.5 # a prefill takes this many times longer after a change of engine
long_tail_waiting_share: 0.5 # of the rollout is what the mean trajectory waits for the last
length_cap_share: 0.01 # of the replies stop at one maximum length
regression_ratio: 1.25 # a phase takes this many times longer, per token or step, than before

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
