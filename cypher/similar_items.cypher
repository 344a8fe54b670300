// An item's strongest neighbours, with the parts of each edge.
// $item: an id.
MATCH (model:GraphrecModel {id: 'Item'})
MATCH (:GraphrecItem {id: $item})-[edge:SIMILAR_TO]->(other:GraphrecItem)
WHERE edge.build = model.build
RETURN other.id AS item, other.title AS title, edge.weight AS weight, properties(edge) AS parts
ORDER BY weight DESC, item
LIMIT 10
