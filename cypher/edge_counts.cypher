// HTCF's direct, brother and other edge counts (Eq. 6-9), for each category and each item in or under it.
// They are the edges of that category's tree as the item sees them: direct, to the category and to the item's other
// attributes; brother, to the category's other items; other, to those items' other attributes.
MATCH (item:GraphrecItem)-[:HAS_ATTRIBUTE|IN_CATEGORY]->(feature)
WHERE feature:GraphrecAttribute OR feature:GraphrecCategory
WITH item, count(feature) AS features
MATCH (item)-[:IN_CATEGORY]->(own:GraphrecCategory)
MATCH (own)-[:SUBCATEGORY_OF*0..32]->(top:GraphrecCategory)
WITH top.id AS category, item.id AS item, features, max(CASE WHEN own = top THEN 1 ELSE 0 END) AS inside
WITH category, item, features - inside AS others
WITH category, count(item) AS members, sum(others) AS total, collect([item, others]) AS tree
UNWIND tree AS member
RETURN category, member[0] AS item, 1 + member[1] AS direct, members - 1 AS brother, total - member[1] AS other
