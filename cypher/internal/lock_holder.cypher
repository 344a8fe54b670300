// The writer that has the turn on Neo4j, or had it last, and the number of its latest write.
MATCH (writer:GraphrecLock {id: 'writer'})
RETURN properties(writer) AS writer
