# Snakemake applies this to every run, over any other profile: keep to what is also safe on a cluster.

# Starting a process costs more than most jobs do.
force-use-threads: true
scheduler: greedy

# Whatever a job depends on is a file: a digest in a name, or a stamp that is rewritten when it changes.
# Snakemake's own records are then not needed, and a kill can't leave them behind the outputs.
rerun-triggers: mtime
drop-metadata: true

# Outputs appear whole or not at all, and Rollscope's own lock ends with its process.
ignore-incomplete: true
nolock: true
