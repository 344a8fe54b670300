// A session's neighbours in the two-layer model's session layer.
// $session: an id.
MATCH (model:GraphrecModel {id: 'Page'})
MATCH (:GraphrecSession {id: $session})-[edge:SIMILAR_TO]->(other:GraphrecSession)
WHERE edge.build = model.build
RETURN other.id AS session, edge.weight AS weight, edge.cosine AS cosine, edge.levenshtein AS levenshtein
ORDER BY weight DESC, session
