# The route world with α tuned for each feature set: do added features still hurt?
world: routes
rounds: 10000
seeds: 64
features: [raw, interactions, polynomial]
policies:
  - ucb
  - {kind: linucb, tune: {alpha: [0, 0.03, 0.1, 0.2, 0.4, 0.7, 1.0, 2.0]}}
  - {kind: linprucb, tune: {alpha: [0, 0.03, 0.1, 0.2, 0.4, 0.7, 1.0, 2.0]}}
baseline: linucb
margin: 0.005
