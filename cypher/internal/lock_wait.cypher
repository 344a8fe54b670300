// Waits for the writers' turn on Neo4j, which lasts as long as the transaction stays open. The node is never
// committed: its unique id is the lock, so no other query can see it or wait on it.
CREATE (:GraphrecLock {id: 'lease'})
RETURN true AS taken
