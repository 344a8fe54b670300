// Shared-attribute Jaccard (HTCF, Eq. 5) for pairs of items. Categories count as attributes.
// $items: ids of items that have an attribute or category. $a, $b: each pair's two places in $items.
// Answers with one list, in the order of the pairs.
UNWIND range(0, size($items) - 1) AS place
MATCH (item:GraphrecItem {id: $items[place]})
OPTIONAL MATCH (item)-[:HAS_ATTRIBUTE|IN_CATEGORY]->(feature)
WHERE feature:GraphrecAttribute OR feature:GraphrecCategory
WITH place, collect(DISTINCT id(feature)) AS features
ORDER BY place
WITH collect(features) AS sets
UNWIND range(0, size($a) - 1) AS pair
WITH sets[$a[pair]] AS mine, sets[$b[pair]] AS theirs
WITH size([f IN mine WHERE f IN theirs]) AS shared, size(mine) + size(theirs) AS both
RETURN collect(CASE WHEN shared = 0 THEN 0.0 ELSE 1.0 * shared / (both - shared) END) AS jaccard
