"""The `rollscope` command: one module per subcommand."""
