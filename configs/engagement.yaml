# A world where planning pays: a DQN that looks ahead, against policies that don't.
world: engagement
rounds: 100000
seeds: 16
policies:
  - random
  - ucb
  - linucb
  - kind: dqn
    grid: {gamma: [0, 0.99]}
    # These settings were chosen on seeds from 1000 up, which the study doesn't report.
    # The arms' values are close together, so the DQN is set to learn slowly.
    hidden: [32, 32]
    learning_rate: 0.0003
    batch_size: 128
    buffer_size: 100000
    epsilon: 0.005
    epsilon_decay: 0.8
