"""Fit a model of the engines to an iteration's ticks, and replay the iteration on it under a change."""
