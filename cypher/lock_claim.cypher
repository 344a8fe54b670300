// Names the writer whose turn it is, once the last writer's commit has ended, and marks a new graph.
// $holder: a random name. $format: the format version of a new graph.
MERGE (writer:GraphrecLock {id: 'writer'})
SET writer.holder = $holder
MERGE (graph:GraphrecGraph {id: 'graphrec'})
ON CREATE SET graph:Graph, graph.format = $format
