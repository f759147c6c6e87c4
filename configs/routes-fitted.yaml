# The route study with linear preferences, scores as rewards, and income hidden.
world:
  kind: routes
  truth: fitted     # a linear model of the preferences, fitted for each feature set
  noise: 0.05       # the standard deviation of the noise on that model's predictions
  feedback: score   # the reward is the preference itself, not a click
  hide: [income]
rounds: 10000
seeds: 64
features: [raw, interactions, polynomial]
policies: [random, ucb, linucb, linprucb, dqn]
