# A world where planning pays: a DQN that looks ahead, against policies that don't.
world: engagement
rounds: 100000
seeds: 16
policies:
  - random
  - ucb
  - linucb
  - {kind: dqn, grid: {gamma: [0, 0.99]}}
