// A session's views in order, with the seconds on each page and the page's weight.
// $session: an id.
MATCH (:GraphrecSession {id: $session})-[view:VISITED]->(page:GraphrecPage)
RETURN view.step AS step, page.id AS page, view.seconds AS seconds, view.weight AS weight
ORDER BY step
