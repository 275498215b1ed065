# Can it drive a tool loop at all? Six tasks of about a minute each.
ids: [fix_bug, rename, write_report, add_function, fix_script, find_setting]
