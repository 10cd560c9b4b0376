"""Traces, the enhanced CSV and reports. Formatting only: the figures come from SQL."""
