// Replaces stored ratings. $users, $items, $rating, $time, $position: one value for each.
UNWIND range(0, size($users) - 1) AS k
MATCH (user:GraphrecUser {id: $users[k]})-[rated:RATED]->(item:GraphrecItem)
WHERE item.id = $items[k] AND rated.rating IS NOT NULL
SET rated.rating = $rating[k], rated.time = $time[k], rated.position = $position[k]
