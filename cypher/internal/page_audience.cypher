// Who reached each page: distinct networks, views by those not signed in, and the time of the latest view.
// Browsers that share an address, or an IPv6 prefix, count once. $pages: ids of pages.
UNWIND $pages AS id
MATCH (page:GraphrecPage {id: id})<-[view:VISITED]-(session:GraphrecSession)
OPTIONAL MATCH (session)<-[:STARTED]-(visitor:GraphrecUser)
WITH page, view, coalesce(visitor.network, visitor.visitor) AS network
RETURN page.id AS page,
       count(DISTINCT network) AS networks,
       sum(CASE WHEN view.signed_in THEN 0 ELSE 1 END) AS anonymous,
       max(view.time) AS latest
