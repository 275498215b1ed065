# Everyday work in small multi-file projects: eight in Python, five in JavaScript, three in shell.
ids:
  - fix_room_bookings
  - fix_job_queue
  - fix_backup_pruning
  - add_config_includes
  - add_board_undo
  - rename_parcel_size
  - remove_unused_functions
  - retire_feature_flag
  - trace_invoice_crash
  - trace_release_failure
  - write_parking_fee_tests
  - reconcile_bank_payments
  - summarise_access_logs
  - explain_upload_limit
  - extend_formula_engine
  - investigate_shipping_complaint
