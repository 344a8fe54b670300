// The paths that the console's :why prints. `mine` leads from a user to one of their own items. `onward` leads from
// that one, and `back` from the item in question, to the node where the two meet.
// $user, $item: ids. $side: Item or Page. $via: the ids of the own items whose paths come first.
// The backticks keep `types` as they are stored, where ours have been renamed beside a host's.
MATCH (item:GraphrecItem {id: $item})
OPTIONAL MATCH (model:GraphrecModel {id: $side})
MATCH mine = (:GraphrecUser {id: $user})-[:STARTED*0..1]->(holder)
             -[did:RATED|BOUGHT|LIKED|CARTED|VISITED|INTERACTED]->(own:GraphrecItem)
WITH model.build AS build, item, own, mine
ORDER BY did.rating IS NULL, type(did) <> 'BOUGHT', did.time DESC, holder.id, type(did), did.step DESC
WITH build, item, own, head(collect(mine)) AS mine
CALL (build, item, own) {
  MATCH onward = (own)
        -[:CHOSEN_WITH|VISITED_WITH|BOUGHT_WITH|LEADS_TO|REFERS_TO|SIMILAR_TO*0..1]->(item)
  WHERE all(edge IN relationships(onward) WHERE edge.build = build)
  RETURN onward, null AS back
  UNION ALL
  MATCH back = (item)-[edge:LEADS_TO]->(own) WHERE edge.build = build AND own <> item
  RETURN null AS onward, back
  UNION ALL
  MATCH onward = (own)-[:LINKS_TO]->(item) RETURN onward, null AS back
  UNION ALL
  MATCH back = (item)-[:LINKS_TO]->(own) RETURN null AS onward, back
  UNION ALL
  MATCH back = (item)-[:HAS_ATTRIBUTE|IN_CATEGORY|SUBCATEGORY_OF*1..32]->(shared)
  MATCH onward = (own)-[:HAS_ATTRIBUTE|IN_CATEGORY|SUBCATEGORY_OF*1..32]->(shared)
  WHERE (shared:GraphrecCategory OR shared:GraphrecAttribute)
    AND nodes(onward)[-2] <> nodes(back)[-2]
  RETURN onward, back
}
WITH own, mine, onward, back,
     coalesce(relationships(onward), []) + coalesce(relationships(back), []) AS edges
RETURN mine, onward, back, [edge IN relationships(mine) + edges | type(`edge`)] AS types
ORDER BY size(edges) > 0, own.id IN $via DESC, size(edges),
         head([edge IN edges | coalesce(edge.weight, 0)]) DESC, own.id, types,
         [node IN coalesce(nodes(onward), []) + coalesce(nodes(back), []) | node.id]
LIMIT 15
