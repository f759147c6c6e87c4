"""The worlds of ranking studies: where their ratings come from."""
