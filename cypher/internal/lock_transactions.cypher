// Writers' open transactions on Neo4j. One that is younger than its lease shows that its writer is alive.
// $database: its name.
SHOW TRANSACTIONS YIELD transactionId, database, metaData, elapsedTime, status
WHERE database = toLower($database) AND metaData.graphrec IS NOT NULL AND NOT status STARTS WITH 'Terminated'
RETURN transactionId AS id, metaData.graphrec AS holder, elapsedTime.milliseconds < metaData.lease AS live
