// How many people bought both of two items, and did not return all of either: the count in a reason.
// A return undoes only earlier purchases, so something is kept if the lines from some purchase on add up to more than 0.
// $first, $second: ids of items.
UNWIND [$first, $second] AS id
MATCH (:GraphrecItem {id: id})<-[line:BOUGHT|RETURNED|CANCELLED]-(holder)
MATCH (holder)<-[:STARTED*0..1]-(user:GraphrecUser)
WITH user.id AS user, id, coalesce(line.time, CASE type(line) WHEN 'BOUGHT' THEN -1e18 ELSE 1e18 END) AS time,
     coalesce(line.quantity, 1) * CASE type(line) WHEN 'BOUGHT' THEN 1 ELSE -1 END AS change
WITH user, id, collect([time, change]) AS lines, collect(DISTINCT time) AS times
UNWIND times AS since
UNWIND lines AS line
WITH user, id, since, sum(CASE WHEN line[0] >= since THEN line[1] ELSE 0 END) AS kept
WHERE kept > 0
WITH user, count(DISTINCT id) AS items
WHERE items = 2
RETURN count(user) AS people
