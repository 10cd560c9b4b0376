$schema: https://json-schema.org/draft/2020-12/schema
title: Rollscope settings
description: config.yaml has each setting's default and meaning.
type: object
additionalProperties: false

$defs:
  path: { type: [string, "null"], minLength: 1 }
  ratio: { type: number, exclusiveMinimum: 1 }
  share: { type: number, exclusiveMinimum: 0, maximum: 1 }
  globs: { type: [string, array, "null"], items: { type: string } }

properties:
  run_dir: { $ref: "#/$defs/path" }
  out_dir: { $ref: "#/$defs/path" }
  language: { enum: [en, zh] }
  strict: { type: boolean }
  log_timezone: { type: [string, integer, "null"] }
  combined_iterations: { type: [integer, string, array, "null"], items: { type: [integer, string] } }

  slow_engine_ratio: { $ref: "#/$defs/ratio" }
  load_imbalance_ratio: { $ref: "#/$defs/ratio" }
  load_imbalance_queue_share: { $ref: "#/$defs/share" }
  queue_bound_share: { $ref: "#/$defs/share" }
  env_bound_share: { $ref: "#/$defs/share" }
  router_wait_share: { $ref: "#/$defs/share" }
  preemption_share: { $ref: "#/$defs/share" }
  cache_miss_ratio: { $ref: "#/$defs/ratio" }
  long_tail_waiting_share: { $ref: "#/$defs/share" }
  length_cap_share: { $ref: "#/$defs/share" }
  regression_ratio: { $ref: "#/$defs/ratio" }

  app_stats_glob: { $ref: "#/$defs/globs" }
  vllm_schedule_glob: { $ref: "#/$defs/globs" }
  request_statistics_glob: { $ref: "#/$defs/globs" }
  log_glob: { $ref: "#/$defs/globs" }
  spans_glob: { $ref: "#/$defs/globs" }
  steps_glob: { $ref: "#/$defs/globs" }

  prompts: { $ref: "#/$defs/globs" }
  prompt_field: { type: string, minLength: 1 }
  prompt_remove_patterns: { type: [string, array, "null"], items: { type: string } }
  null_prompt: { type: [string, "null"] }
  text_encoder: { $ref: "#/$defs/path" }
  text_tokenizer: { $ref: "#/$defs/path" }
  text_length: { type: integer, minimum: 2 }
  text_batch_size: { type: integer, minimum: 1 }
  text_device: { type: string, minLength: 1 }
  text_encoder_dtype: { enum: [float32, bfloat16] }
