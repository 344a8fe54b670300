// Opens each write on Neo4j. It answers with no row if the turn has passed to another writer.
// $holder: the name given to lock_claim.
MATCH (writer:GraphrecLock {id: 'writer'})
SET writer.writing = true
WITH writer WHERE writer.holder = $holder
RETURN writer.id AS id
