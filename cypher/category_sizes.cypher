// Each category, with the number of items and pages that are directly in it.
MATCH (category:GraphrecCategory)
OPTIONAL MATCH (category)<-[:IN_CATEGORY]-(member)
WHERE member:GraphrecItem OR member:GraphrecPage
RETURN replace(category.id, '\\/', '/') AS category, count(member) AS members
ORDER BY category
