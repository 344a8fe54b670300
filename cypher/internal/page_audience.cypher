// Who reached each page: distinct visitors, views by those not signed in, and the time of the latest view.
// Browsers that share an address count as one visitor. $pages: ids of pages.
UNWIND $pages AS id
MATCH (page:GraphrecPage {id: id})<-[view:VISITED]-(session:GraphrecSession)
OPTIONAL MATCH (session)<-[:STARTED]-(visitor:GraphrecUser)
RETURN page.id AS page,
       count(DISTINCT visitor.visitor) AS visitors,
       sum(CASE WHEN view.signed_in THEN 0 ELSE 1 END) AS anonymous,
       max(view.time) AS latest
