"""The default ranker: it walks the routes for candidates, and a scorer learned from the graph's own past ranks them."""
