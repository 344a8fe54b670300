// The twenty items that were rated, chosen or bought most often, with their mean rating.
MATCH ()-[took:RATED|BOUGHT]->(item:GraphrecItem)
RETURN item.id AS item, item.title AS title, count(took) AS taken, avg(took.rating) AS rating
ORDER BY taken DESC, item
LIMIT 20
