"""What the recorder can measure. A world chooses some of these metric sets."""
