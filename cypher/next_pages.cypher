// Where visitors went straight after a page, among the pages that were public at the last build.
// $page: a URL or an id.
MATCH (:GraphrecPage {id: $page})<-[here:VISITED]-(session:GraphrecSession)
MATCH (session)-[there:VISITED]->(next:GraphrecPage)
WHERE there.step = here.step + 1 AND next.id <> $page AND next.page_views IS NOT NULL
RETURN next.id AS page, next.title AS title, count(there) AS visits
ORDER BY visits DESC, page
LIMIT 10
