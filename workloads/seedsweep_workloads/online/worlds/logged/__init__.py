"""Replay of a log of real decisions, and the checks that the log can be replayed fairly."""
