# One Slurm job for each shard of the work: docs/cluster.md.

executor: slurm
jobs: 50 # in the queue at once
cores: 2 # the most that one job asks for
local-cores: 2 # for the light run-wide rules, which stay on the submitting node

slurm-jobname-prefix: rollscope
slurm-pass-command-as-script: true # one shell fewer for paths to pass through
slurm-init-seconds-before-status-checks: 10 # about what a short job takes; each look that finds none ended adds 10 s
latency-wait: 60 # for a shared file system to show another node's files

# squeue forgets a job MinJobAge seconds after its end, and the executor, which looks up to 180 s apart, would then wait
# for ever. sacct remembers, but hangs on a cluster that keeps no accounts.
__use_yte__: true
__definitions__:
  - import re, subprocess
  - slurm_settings = subprocess.getoutput("timeout 10 scontrol show config")
  - forgets_soon = any(int(age) < 200 for age in re.findall(r"MinJobAge *= *(\d+)", slurm_settings))
  - keeps_accounts = "accounting_storage/slurmdbd" in slurm_settings
slurm-status-command: ?"sacct" if forgets_soon and keeps_accounts else "squeue"
