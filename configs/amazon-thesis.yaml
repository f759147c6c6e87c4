# The amazon study with the objective and settings of the thesis behind these models.
# Each model learns from observed ratings only, for a fixed number of epochs.
world: {kind: ratings, path: All_Beauty.jsonl.gz, items: meta_All_Beauty.jsonl.gz}
seeds: 5
policies:
  - popular
  - random
  - &thesis
    kind: collaborative
    objective: observed
    learning_rate: 0.001
    dropout: 0
    patience: null
    epochs: 10
    batch_size: 256
  - {<<: *thesis, kind: content, epochs: 1, batch_size: 32}
  - {<<: *thesis, kind: hybrid}
  - <<: *thesis
    kind: dqn
    epochs: 5
    episodes: 1000
    gamma: 0.99
    train_every: 1
    episode_learning_rate: 0.001
