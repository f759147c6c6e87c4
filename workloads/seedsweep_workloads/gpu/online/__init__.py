"""LinUCB and the DQN for a stack of replicas, and the worlds that they play."""
