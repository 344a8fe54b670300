// How many of the sessions are orders.
MATCH (session:GraphrecSession)
RETURN count(session.`order`) AS orders
