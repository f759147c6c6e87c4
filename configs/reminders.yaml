# The standard bandits on a clinic's reminders, with late rewards and batch updates.
world: {kind: described, description: worlds/reminders, delay: 200, update_every: 50}
rounds: 10000
seeds: 30
policies: [ucb, random, thompson, exp3, epsilon_greedy, linucb, lints, logistic_ts, squarecb]
