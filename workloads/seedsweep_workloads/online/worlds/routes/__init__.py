"""Users, the conditions around them, and fuzzy rules that move their preferences."""
