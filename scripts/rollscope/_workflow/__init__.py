"""What the Snakefile needs around its rules: settings, sources, locking and progress."""
