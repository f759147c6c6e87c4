# Every recommender on MovieLens. Run it in the folder of ratings.csv and movies.csv.
# Both files are in ml-latest-small.zip, from https://grouplens.org/datasets/movielens/
world: {kind: ratings, path: ratings.csv, items: movies.csv}
seeds: 5
policies:
  - popular
  - random
  - itemknn
  - userknn
  - ease
  - content
  - collaborative
  - hybrid
  - {kind: dqn, grid: {episodes: [0, 1000]}}
