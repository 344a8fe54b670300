// A page's strongest neighbours in the page layer, with the parts of each edge.
// $page: a URL or an id. Built edges join only pages that were public at the last build.
MATCH (model:GraphrecModel {id: 'Page'})
MATCH (:GraphrecPage {id: $page})-[edge:SIMILAR_TO]->(other:GraphrecPage)
WHERE edge.build = model.build
RETURN other.id AS page, other.title AS title, edge.weight AS weight, properties(edge) AS parts
ORDER BY weight DESC, page
LIMIT 10
