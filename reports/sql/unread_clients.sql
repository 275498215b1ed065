-- Clients with no patterns for their errors, so that a refusal would go unseen.
SELECT DISTINCT client FROM cells
WHERE sweep = $sweep AND passed IS NOT NULL AND refusals IS NULL ORDER BY client
