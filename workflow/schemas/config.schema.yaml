$schema: https://json-schema.org/draft/2020-12/schema
title: Rollscope settings
description: config.yaml has each setting's default and meaning.
type: object
additionalProperties: false

$defs:
  path: { type: [string, "null"], minLength: 1 }
  globs: { type: [string, array, "null"], items: { type: string } }

properties:
  run_dir: { $ref: "#/$defs/path" }
  out_dir: { $ref: "#/$defs/path" }
  language: { enum: [en, zh] }
  strict: { type: boolean }
  log_timezone: { type: [string, integer, "null"] }
  combined_iterations: { type: [integer, string, array, "null"], items: { type: [integer, string] } }

  app_stats_glob: { $ref: "#/$defs/globs" }
  vllm_schedule_glob: { $ref: "#/$defs/globs" }
  request_statistics_glob: { $ref: "#/$defs/globs" }
  log_glob: { $ref: "#/$defs/globs" }
  spans_glob: { $ref: "#/$defs/globs" }
  steps_glob: { $ref: "#/$defs/globs" }
