// Makes a build the current one. $side: Item or Page. $model: the properties of its Model node.
MERGE (model:GraphrecModel {id: $side})
SET model:Model, model += $model
