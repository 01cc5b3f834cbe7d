"""Each feature beside its baseline, timed in one run. docs/performance.md has the figures."""
