// The twenty items that were taken most often, with their mean rating.
MATCH (:GraphrecUser)-[rated:RATED]->(item:GraphrecItem)
RETURN item.id AS item, item.title AS title, count(rated) AS taken, avg(rated.rating) AS rating
ORDER BY taken DESC, item
LIMIT 20
