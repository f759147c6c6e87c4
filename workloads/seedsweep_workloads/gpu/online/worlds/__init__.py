"""Each draws a world's raw rounds for many seeds: the same rounds that a CPU draws."""
