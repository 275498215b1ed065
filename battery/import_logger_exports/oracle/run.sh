exec sh "$ORACLE_KIT/python"
