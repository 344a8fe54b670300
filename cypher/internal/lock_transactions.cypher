// Writers' open transactions on Neo4j. A live one waits for the turn, or holds it on a lease that has not run out.
// $database: its name.
SHOW TRANSACTIONS YIELD transactionId, database, metaData
WHERE database = toLower($database) AND metaData.graphrec IS NOT NULL
RETURN transactionId AS id, metaData.graphrec AS holder, metaData.waiting OR metaData.until > timestamp() AS live
