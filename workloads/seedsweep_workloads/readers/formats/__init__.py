"""Each format of a table, as columns of Arrow arrays."""
