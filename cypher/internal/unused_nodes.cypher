// Attributes and categories that nothing leads to, and pages known only from views that are gone.
MATCH (attribute:GraphrecAttribute)
WHERE NOT EXISTS { MATCH (attribute)<--() }
RETURN 'Attribute' AS label, attribute.id AS id
UNION ALL
MATCH (category:GraphrecCategory)
WHERE NOT EXISTS { MATCH (category)<--() }
RETURN 'Category' AS label, category.id AS id
UNION ALL
MATCH (page:GraphrecPage)
WHERE page.listed IS NULL AND page.moved_to IS NULL
  AND NOT EXISTS { MATCH (page)<-[:VISITED]-() }
  AND NOT EXISTS { MATCH (page)<-[:LINKS_TO]-() }
RETURN 'Page' AS label, page.id AS id
