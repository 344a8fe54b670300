// Opens each write on Neo4j. It answers with no row if the turn has passed to another writer.
// $holder: the name given to lock_claim. $serial: the number of this write, which is done if it is already stored.
MATCH (writer:GraphrecLock {id: 'writer'})
SET writer.writing = true
WITH writer, writer.serial = $serial AS done WHERE writer.holder = $holder
SET writer.serial = $serial
RETURN done
