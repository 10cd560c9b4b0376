# One Slurm job for each shard of the work: docs/cluster.md.

executor: slurm
jobs: 50 # in the queue at once
cores: 2 # the most that one job asks for
local-cores: 2 # for the light run-wide rules, which stay on the submitting node

slurm-jobname-prefix: rollscope
slurm-pass-command-as-script: true # one shell fewer for paths to pass through
slurm-status-command: squeue # sacct hangs on a cluster that keeps no accounts
slurm-init-seconds-before-status-checks: 10 # about what a short job takes; each look that finds none ended adds 10 s
latency-wait: 60 # for a shared file system to show another node's files
