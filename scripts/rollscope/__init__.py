"""Rollscope tells you why the rollouts of an agentic-RL run are slow."""
