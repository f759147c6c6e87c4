# Is reinforcement learning worth it? Six methods that look ahead, and a bandit that doesn't.
# Each is tuned over nine candidates: three sizes of step, by three amounts of exploration.
world: engagement
rounds: 100000
seeds: 200
policies:
  - {kind: linucb, tune: {ridge: [0.1, 10, 1000], alpha: [0.1, 1, 10]}}
  - {kind: q_learning, tune: {learning_rate: [0.05, 0.1, 0.2], epsilon_decay: [0.01, 0.05, 0.2]}}
  - {kind: sarsa, tune: {learning_rate: [0.05, 0.1, 0.2], epsilon_decay: [0.01, 0.05, 0.2]}}
  - {kind: dqn, tune: {learning_rate: [0.0001, 0.0003, 0.001], epsilon_decay: [0.01, 0.05, 0.2]}}
  - {kind: reinforce, tune: {learning_rate: [0.001, 0.003, 0.01], entropy: [0.003, 0.02, 0.1]}}
  - {kind: a2c, tune: {learning_rate: [0.001, 0.003, 0.01], entropy: [0.003, 0.02, 0.1]}}
  - {kind: ppo, tune: {learning_rate: [0.001, 0.003, 0.01], entropy: [0, 0.003, 0.02]}}
baseline: linucb
