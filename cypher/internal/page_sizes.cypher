// Each page's size in bytes: that of its file, or else the largest that a log shows.
MATCH (page:GraphrecPage)
OPTIONAL MATCH (page)<-[view:VISITED]-(:GraphrecSession)
WITH page, max(view.size) AS logged
RETURN page.id AS page, coalesce(page.size, logged) AS size
