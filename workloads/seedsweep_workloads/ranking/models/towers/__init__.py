"""The two-tower recommenders. Only a replica that trains one imports PyTorch."""
