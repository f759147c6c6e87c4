"""Python's hashes of text, which differ in every process unless one is told otherwise.

Users' code may rest on them, through `hash` or the order of a set. So every process that runs it
starts with the same seed for them.
"""

FIXED_HASHES = {"PYTHONHASHSEED": "0"}
