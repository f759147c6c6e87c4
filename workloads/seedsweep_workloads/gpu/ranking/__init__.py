"""The neural recommenders, for a stack of replicas."""
