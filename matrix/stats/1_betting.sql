-- The sequential test: a mixture of bets on per-task differences, each between -1 and 1.

-- What 1 grows to for a gambler who bets, task after task, that the mean is above `mean`. It is
-- split among nine purses, which stake from 10% to 90% each time. If the true mean is no higher,
-- the chance of EVER reaching w is at most 1/w (Ville's inequality), so looking costs nothing.
CREATE MACRO store.wealth(differences, mean) AS list_avg([
    exp(least(700, coalesce(list_sum([
        ln(1 + tenths / 10 * (one - mean) / (1 + mean)) FOR one IN differences
    ]), 0))) FOR tenths IN range(1, 10)
]);

CREATE MACRO store.mirrored(differences) AS [-one FOR one IN differences];

-- The wealth that decides. 5% is shared by both directions of all comparisons.
CREATE MACRO store.goal(comparisons) AS 2 * comparisons / 0.05;

-- For a mean above `above` or below `below`. It is valid whenever the run was stopped.
CREATE MACRO store.anytime_p(differences, above, below) AS least(1, 2 / greatest(
    store.wealth(differences, above), store.wealth(store.mirrored(differences), -below)
));

-- The interval holds the means that no gambler has beaten. Wealth falls as the mean rises: bisect.
CREATE MACRO store.anytime_low(differences, comparisons) AS list_reduce(
    [0.5::DOUBLE ** halving FOR halving IN range(24)],
    lambda beaten, stride: beaten
        + stride * (store.wealth(differences, beaten + stride) >= store.goal(comparisons))::INTEGER,
    -1::DOUBLE
);

CREATE MACRO store.anytime_high(differences, comparisons) AS
    0 - store.anytime_low(store.mirrored(differences), comparisons);
