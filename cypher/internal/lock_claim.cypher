// Names the writer whose turn it is, once the last writer's commit has ended.
// $holder: a random name. $who: its host, pid and task. $afresh: whether to replace another name.
MERGE (writer:GraphrecLock {id: 'writer'})
WITH writer WHERE $afresh OR writer.holder IS NULL
SET writer += $who, writer.holder = $holder, writer.serial = 0, writer.since = timestamp()
