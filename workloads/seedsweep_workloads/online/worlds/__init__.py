"""Worlds produce contexts and rewards."""
