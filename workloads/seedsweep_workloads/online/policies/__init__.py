"""Policies choose an arm and learn from its reward."""
