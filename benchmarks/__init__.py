"""Times spkbench against its peers and measures how it grows. See docs/performance.md."""
