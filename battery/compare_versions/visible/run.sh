exec sh "$ORACLE_KIT/cases"
