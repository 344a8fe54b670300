// Who started each of these sessions. $sessions: their ids.
UNWIND $sessions AS id
MATCH (session:GraphrecSession {id: id})<-[:STARTED]-(user:GraphrecUser)
RETURN user.id AS user, session.id AS session
