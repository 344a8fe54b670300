// How many people bought both of two items, and did not return all of either: the count in a reason.
// $first, $second: ids of items.
UNWIND [$first, $second] AS id
MATCH (:GraphrecItem {id: id})<-[line:BOUGHT|RETURNED|CANCELLED]-(holder)
MATCH (holder)<-[:STARTED*0..1]-(user:GraphrecUser)
WITH user.id AS user, id,
     sum(coalesce(line.quantity, 1) * CASE type(line) WHEN 'BOUGHT' THEN 1 ELSE -1 END) AS kept
WHERE kept > 0
WITH user, count(id) AS items
WHERE items = 2
RETURN count(user) AS people
