// The graph's format version, settings and change counters.
MATCH (graph:GraphrecGraph {id: 'graphrec'})
RETURN properties(graph) AS state
