// Ten items for a user, along the stored edges from the items that they liked or bought.
// $user: an id. It is a plain one-step walk, so its list is close to `recommend`'s but not the same.
MATCH (model:GraphrecModel {id: 'Item'})
MATCH (:GraphrecUser {id: $user})-[:STARTED*0..1]->(holder)
MATCH (holder)-[took:RATED|BOUGHT|LIKED|DISLIKED]->(seen:GraphrecItem)
WITH model.build AS build, collect(seen.id) AS history, avg(took.rating) AS usual
MATCH (:GraphrecUser {id: $user})-[:STARTED*0..1]->(holder)
MATCH (holder)-[took:RATED|BOUGHT|LIKED]->(liked:GraphrecItem)
WHERE took.rating IS NULL OR took.rating >= usual
WITH DISTINCT build, history, liked
MATCH (liked)-[edge:SIMILAR_TO]->(item:GraphrecItem)
WHERE edge.build = build AND NOT item.id IN history
WITH item, liked, edge.weight AS weight
ORDER BY weight DESC, liked.id
WITH item, sum(weight) AS score, collect(coalesce(liked.title, liked.id)) AS because
RETURN item.id AS item, item.title AS title, score, because[0..3] AS because
ORDER BY score DESC, item
LIMIT 10
