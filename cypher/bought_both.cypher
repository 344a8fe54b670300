// How many people bought both of two items, and did not return all of either: the count in a reason.
// A return undoes only earlier purchases, so something is kept if the lines from some purchase on add up to more than 0.
// $first, $second: ids of items.
UNWIND [$first, $second] AS id
MATCH (:GraphrecItem {id: id})<-[line:BOUGHT|RETURNED|CANCELLED]-(holder)
MATCH (holder)<-[:STARTED*0..1]-(user:GraphrecUser)
WITH user.id AS user, id, holder.id AS holder,
     collect([coalesce(line.time, CASE type(line) WHEN 'BOUGHT' THEN -1e18 ELSE 1e18 END),
              coalesce(line.quantity, 1) * CASE type(line) WHEN 'BOUGHT' THEN 1 ELSE -1 END]) AS own,
     sum(CASE WHEN type(line) = 'CANCELLED' AND holder.`order` IS NOT NULL THEN 1 ELSE 0 END) AS cancelled
WHERE cancelled = 0
UNWIND own AS line
WITH user, id, collect(line) AS lines, collect(DISTINCT line[0]) AS times
UNWIND times AS since
UNWIND lines AS line
WITH user, id, since, sum(CASE WHEN line[0] >= since THEN line[1] ELSE 0 END) AS kept
WHERE kept > 0
WITH user, count(DISTINCT id) AS items
WHERE items = 2
RETURN count(user) AS people
