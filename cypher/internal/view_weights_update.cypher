// Sets the weights of sessions' views. $changes: maps of `session`, an id, and `weights`, a list indexed by step.
UNWIND $changes AS change
MATCH (session:GraphrecSession {id: change.session})-[view:VISITED]->(:GraphrecPage)
SET view.weight = coalesce(change.weights[view.step], view.weight)
