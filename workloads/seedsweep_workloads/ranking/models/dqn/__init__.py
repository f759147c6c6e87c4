"""The recommending DQN. Only a replica that trains one imports PyTorch."""
