exec sh "$ORACLE_KIT/node"
