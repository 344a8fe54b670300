// An item's categories and attributes.
// $item: an id.
MATCH (:GraphrecItem {id: $item})-[:HAS_ATTRIBUTE|IN_CATEGORY]->(feature)
WHERE feature:GraphrecAttribute OR feature:GraphrecCategory
RETURN coalesce(feature.kind, 'category') AS kind, coalesce(feature.value, replace(feature.id, '\\/', '/')) AS value
ORDER BY kind, value
