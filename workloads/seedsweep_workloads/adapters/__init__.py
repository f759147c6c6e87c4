"""Users' own policies and worlds, written as plain classes."""
