"""Ranking studies: a model learns from some ratings, and is scored on the rest."""
