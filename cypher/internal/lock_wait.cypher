// Waits for the writers' turn on Neo4j, which lasts as long as the transaction stays open. The node is never
// committed: its unique id is the lock, so no other query can see it or wait on it. The lease starts in the same
// query, in case its client has frozen while it waited. $holder, $lease: as in lock_renew.
CREATE (:GraphrecLock {id: 'lease'})
WITH count(*) AS taken
CALL tx.setMetaData({graphrec: $holder, until: datetime.realtime().epochMillis + $lease})
RETURN taken
