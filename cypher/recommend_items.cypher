// A sketch of the ranker: ten items, one stored edge from a user's own. It ignores the shop's rules.
// It has no learned scorer and no fallback, and counts returned purchases. For a list to show, use `recommend`.
// $user: an id.
MATCH (model:GraphrecModel {id: 'Item'})
MATCH (:GraphrecUser {id: $user})-[:STARTED*0..1]->(holder)
MATCH (holder)-[did]->(seen:GraphrecItem)
WITH model.build AS build, collect(DISTINCT seen.id) AS history, avg(did.rating) AS usual
MATCH (:GraphrecUser {id: $user})-[:STARTED*0..1]->(holder)
MATCH (holder)-[took:RATED|BOUGHT|LIKED|CARTED|VISITED|INTERACTED]->(liked:GraphrecItem)
WHERE took.rating IS NULL OR took.rating >= usual
WITH DISTINCT build, history, liked
MATCH (liked)-[edge:CHOSEN_WITH|SIMILAR_TO]->(item:GraphrecItem)
WHERE edge.build = build AND NOT item.id IN history
WITH item, liked, sum(edge.weight) AS weight
ORDER BY weight DESC, liked.id
WITH item, sum(weight) AS score, collect(coalesce(liked.title, liked.id)) AS because
RETURN item.id AS item, item.title AS title, score, because[0..3] AS because
ORDER BY score DESC, item
LIMIT 10
