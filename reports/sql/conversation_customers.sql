-- The arms that hold conversations, and who is on the other side. A script has no model.
SELECT arm, settings ->> '$.customer.name' AS customer, settings ->> '$.roles.customer.model' AS model
FROM store.arms SEMI JOIN (FROM cells WHERE kind = 'conversation') USING (sweep, arm_id)
WHERE sweep = $sweep ORDER BY position
