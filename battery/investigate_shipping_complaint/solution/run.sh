cat <<'END'
The charge follows the policy, so I changed nothing. A partner sends the enamel mug, so it does not
count (rule 8), and neither do the deposits (rule 7). After their discounts the other lines come to
18.76 + 21.47 + 9.36, which is short of 50.00.

VERDICT: correct
QUALIFYING: 49.59
END
