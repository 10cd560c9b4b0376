"""Where an iteration's time went, and why."""
