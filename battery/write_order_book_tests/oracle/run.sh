exec sh "$ORACLE_KIT/python-bugs" 'tests/test_*.py'
