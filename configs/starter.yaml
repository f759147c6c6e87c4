# A small study to start from. `seedsweep list` shows every kind and its parameters.

world: routes
# world: {kind: linear, dim: 16, arms: 5}
# world: {kind: table, path: trips.csv, label: mode, drop: [id]}

rounds: 5000      # for a table, leave this out to visit each row once
seeds: 30         # four times as many seeds make the intervals half as wide

features: [raw]   # any of raw, interactions, polynomial

policies:
  - random
  - ucb
  - {kind: linucb, grid: {alpha: [0.1, 1.0]}}   # runs and reports each value
  # - {kind: linprucb, tune: {alpha: [0.1, 0.3, 1]}}   # picks the best on separate seeds
  # - {kind: dqn, hidden: [64, 64]}

baseline: ucb     # the policy that the others are compared with
# margin: 0.005   # a difference in accuracy this small counts as equivalent
# precision: {half_width: 0.005, max_seeds: 2000}   # adds seeds until differences are ± 0.005

log: curves       # `steps` also stores every decision
