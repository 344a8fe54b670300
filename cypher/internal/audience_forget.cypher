// Has the audience of the pages in these sessions counted again, since the sessions are about to go. $ids: their ids.
UNWIND $ids AS id
MATCH (:GraphrecSession {id: id})-[:VISITED]->(page:GraphrecPage)
WHERE page.public
SET page.public = null
