"""Engines that work step by step, as vLLM v1's do: `--engine-model stepwise`."""
