# The recommenders on Amazon's All_Beauty reviews. Run it in the data files' folder.
# Download the two files from https://amazon-reviews-2023.github.io
world:
  kind: ratings
  path: All_Beauty.jsonl.gz
  items: meta_All_Beauty.jsonl.gz
  # core: 5     # keeps only users and items with five ratings or more
seeds: 5
policies:
  - popular
  - random
  - itemknn
  - userknn
  # - ease      # fits in memory only with `core`
  - content
  - collaborative
  - hybrid
  - {kind: dqn, grid: {episodes: [0, 1000]}}
