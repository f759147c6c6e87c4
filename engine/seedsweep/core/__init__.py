"""What every other layer builds on: cells, shards, settings, random streams and errors."""
