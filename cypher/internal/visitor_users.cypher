// The browsers seen at one client address. $visitor: the address's keyed hash.
MATCH (user:GraphrecUser)
WHERE user.visitor = $visitor
RETURN user.id AS user
