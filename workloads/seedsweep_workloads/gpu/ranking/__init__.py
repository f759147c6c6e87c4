"""The neural recommenders on a GPU, where a stack of replicas trains at once.

A replica's *place* is its index along the first axis of the stack's tensors. A place that has no
replica, or whose replica has stopped, goes through every step with its updates switched off.
"""
