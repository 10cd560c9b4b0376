# One Slurm job per batch of work: docs/cluster.md.

executor: slurm
jobs: 50 # in the queue at once
cores: 2 # of each job. Without a cap, a batch would ask for the sum of its members' cores and memory
local-cores: 2 # for the light run-wide rules, which stay on the submitting node

# How many a job takes.
group-components:
  convert: 25 # batches of source files
  iteration: 25
  run: 10 # all the run-wide rules

slurm-jobname-prefix: rollscope
slurm-pass-command-as-script: true # one shell fewer for paths to pass through
slurm-status-command: squeue # sacct hangs on a cluster that keeps no accounts
slurm-init-seconds-before-status-checks: 10 # about what a short job takes; each look that finds none ended adds 10 s
latency-wait: 60 # for a shared file system to show another node's files
