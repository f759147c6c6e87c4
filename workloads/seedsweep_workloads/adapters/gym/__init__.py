"""Gymnasium environments with discrete actions."""
