// The current build of each side of the graph, with everything that its Model node holds.
MATCH (model:GraphrecModel)
RETURN properties(model) AS model
