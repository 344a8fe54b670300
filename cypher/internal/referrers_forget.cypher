// Removes a page's URL from the views that it referred. $page: its id.
MATCH (:GraphrecSession)-[view:VISITED]->(:GraphrecPage)
WHERE view.referrer = $page
REMOVE view.referrer
