// What a user rated or took, latest first.
// $user: an id.
MATCH (:GraphrecUser {id: $user})-[rated:RATED]->(item:GraphrecItem)
WITH item, rated ORDER BY rated.time DESC, item.id
RETURN item.id AS item, item.title AS title, rated.rating AS rating, rated.time AS time
