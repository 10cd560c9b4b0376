# Snakemake applies this to every run, over any other profile: keep to what is also safe on a cluster.

# Starting a process costs more than most jobs do.
force-use-threads: true
scheduler: greedy

# Whatever a job depends on is a digest in a file's name. Snakemake's own records can then only add a job,
# so a kill between a job's end and their writing can't make a stale output look current.
rerun-triggers: [mtime, params]
max-checksum-file-size: 0

# Outputs appear whole or not at all, and Rollscope's own lock ends with its process.
ignore-incomplete: true
nolock: true
