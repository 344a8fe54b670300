// All that a user did with items, in orders, in visits and outside them, latest first.
// $user: an id.
MATCH (:GraphrecUser {id: $user})-[:STARTED*0..1]->(holder)
MATCH (holder)-[did]->(item:GraphrecItem)
RETURN coalesce(did.event, type(did)) AS event, item.id AS item, item.title AS title,
       did.quantity AS quantity, did.time AS time, holder.`order` AS in_order
ORDER BY time DESC, item, event
