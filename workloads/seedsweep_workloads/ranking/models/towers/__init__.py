"""The two-tower recommenders.

`kinds.py` is what a study names. It imports the learner in `training.py`, and so PyTorch, only
when a replica starts.
"""
