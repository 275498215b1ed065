# Projects of 500 lines or more, whose modules interact: made to separate the models that finish `core`.
ids:
  - store_loses_writes
  - sql_left_join
  - add_symlinks
  - rename_overloaded_word
  - retire_feature_flags
  - trace_editor_crashes
  - write_order_book_tests
  - import_logger_exports
