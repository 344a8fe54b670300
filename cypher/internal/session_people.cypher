// Who started each of these sessions, whether it is an order, and the visit in which an order was placed.
// $sessions: their ids.
UNWIND $sessions AS id
MATCH (session:GraphrecSession {id: id})
OPTIONAL MATCH (session)<-[:STARTED]-(user:GraphrecUser)
RETURN session.id AS session, user.id AS user, session.`order` IS NOT NULL AS is_order, session.visit AS visit
