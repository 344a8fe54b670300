// Waits for the writers' turn on Neo4j. It lasts as long as the transaction stays open.
MATCH (turn:GraphrecLock {id: 'turn'})
SET turn.taken = true
