"""`make bench`. docs/background/performance.md has the method and the current figures."""
