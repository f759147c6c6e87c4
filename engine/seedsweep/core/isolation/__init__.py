"""Users' code in a process of its own, where it may exit, crash, hang or flood to no harm."""
