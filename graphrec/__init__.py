"""A recommender that lives in a graph database and can say why."""
